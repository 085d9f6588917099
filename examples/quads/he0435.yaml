# Positions: Paraficz & Hjorth 2010 (arXiv:1002.2570). Delays: Bonvin et al. 2017. Redshifts and
# kappa_ext: Birrer et al. 2020 (TDCOSMO IV). G1, as tabulated in D. Gilman's MagniPy, lies behind
# the lens, and is put in its plane.
name: HE0435-1223
z_lens: 0.4546
z_source: 1.693
images:
  - {name: A, x: -1.165, y: 0.573, parity: min}
  - {name: C, x: 1.311, y: -0.03, parity: min}
  - {name: B, x: 0.311, y: 1.126, parity: saddle}
  - {name: D, x: -0.226, y: -1.041, parity: saddle}
delays:
  - {from: A, to: C, days: 1.1, sigma: 0.7}
  - {from: A, to: B, days: 8.8, sigma: 0.8}
  - {from: A, to: D, days: 13.8, sigma: 0.9}
position_sigma: 0.008
kappa_ext: {mean: 0.006, sigma: 0.0275}
perturbers:
  - {name: G1, kind: sis, x: 2.45, y: -3.6, theta_E: [0, 0.7]}
