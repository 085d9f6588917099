# Positions: Paraficz & Hjorth 2010 (arXiv:1002.2570). Delay: Eulaers et al. 2013. Redshifts and
# kappa_ext: Birrer et al. 2020 (TDCOSMO IV). Its companions are not listed.
name: SDSSJ1206+4332
z_lens: 0.745
z_source: 1.789
images:
  - {name: 1, x: 0.663, y: -1.749, parity: min}
  - {name: 2, x: 0.566, y: 1.146, parity: saddle}
delays:
  - {from: 1, to: 2, days: 111.3, sigma: 3.0}
kappa_ext: {mean: -0.003, sigma: 0.029}
