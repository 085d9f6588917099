# Positions: Paraficz & Hjorth 2010 (arXiv:1002.2570). Delays: Bonvin et al. 2018, who measured A1
# and A2 as one. Group: Impey et al. 1998. Redshifts and kappa_ext: Birrer et al. 2020 (TDCOSMO IV).
name: PG1115+080
z_lens: 0.311
z_source: 1.722
images:
  - {name: C, x: 0.381, y: 1.344, parity: min}
  - {name: A1, x: -0.947, y: -0.69, parity: min}
  - {name: A2, x: -1.096, y: -0.232, parity: saddle}
  - {name: B, x: 0.722, y: -0.617, parity: saddle}
delays:
  - {from: C, to: A1, days: 9.9, sigma: 1.1}
  - {from: C, to: B, days: 18.8, sigma: 1.6}
position_sigma: 0.003
kappa_ext: {mean: 0.006, sigma: 0.027}
perturbers:
  - {name: group, kind: sis, x: 9.205, y: -3.907, theta_E: [0, 4]}
