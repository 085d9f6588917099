# Positions: fitted to an HST image. Delays: Tewes et al. 2013. Satellite: as tabulated in D.
# Gilman's MagniPy. Redshifts and kappa_ext: Birrer et al. 2020 (TDCOSMO IV).
name: RXJ1131-1231
z_lens: 0.295
z_source: 0.654
images:
  - {name: B, x: -2.052, y: 0.592, parity: min}
  - {name: C, x: -1.428, y: -1.725, parity: min}
  - {name: A, x: -2.018, y: -0.614, parity: saddle}
  - {name: D, x: 1.101, y: 0.269, parity: saddle}
delays:
  - {from: B, to: C, days: -0.4, sigma: 1.6}
  - {from: B, to: A, days: 0.7, sigma: 1.2}
  - {from: B, to: D, days: 91.4, sigma: 1.2}
position_sigma: 0.015
kappa_ext: {mean: 0.074, sigma: 0.045}
perturbers:
  - {name: S, kind: sis, x: -0.072, y: 0.528, theta_E: [0, 0.56]}
