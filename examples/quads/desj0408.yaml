# Positions and companions: Shajib et al. 2020. Delays: Courbin et al. 2018. Redshifts and
# kappa_ext: Birrer et al. 2020 (TDCOSMO IV). G3 lies behind the lens, and is put in its plane.
name: DESJ0408-5354
z_lens: 0.597
z_source: 2.375
images:
  - {name: A, x: -1.9156, y: -1.5685, parity: min}
  - {name: B, x: 1.8429, y: 0.2762, parity: min}
  - {name: C, x: 1.9582, y: -0.943, parity: saddle}
  - {name: D, x: -0.0763, y: 1.3911, parity: saddle}
delays:
  - {from: A, to: B, days: 112.1, sigma: 2.1}
  - {from: A, to: D, days: 155.5, sigma: 12.8}
position_sigma: 0.003
kappa_ext: {mean: -0.0452, sigma: 0.0302}
perturbers:
  - {name: G2, kind: sis, x: 1.612, y: -0.939, theta_E: [0, 0.44]}
  - {name: G3, kind: sis, x: -1.055, y: -6.513, theta_E: [0, 1.54]}
