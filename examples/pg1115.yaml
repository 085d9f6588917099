# Positions: Paraficz & Hjorth 2010 (arXiv:1002.2570). Redshifts: Birrer et al. 2020 (TDCOSMO IV).
# Delays: Bonvin et al. 2018, who measured A1 and A2 as one. Group: Impey et al. 1998.
name: PG1115+080
z_lens: 0.311
z_source: 1.722
images:                       # in order of arrival; arcsec west and north of the lens
  - {name: C,  x:  0.381, y:  1.344, parity: min}
  - {name: A1, x: -0.947, y: -0.690, parity: min}
  - {name: A2, x: -1.096, y: -0.232, parity: saddle}
  - {name: B,  x:  0.722, y: -0.617, parity: saddle}
delays:                       # t(to) - t(from)
  - {from: C, to: A1, days:  9.9, sigma: 1.1}
  - {from: C, to: B,  days: 18.8, sigma: 1.6}
perturbers:
  - {name: group, kind: sis, x: 9.2, y: -3.9, theta_E: [0, 3]}
