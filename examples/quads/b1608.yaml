# Positions, delays and G2: Fassnacht et al. 2002; Koopmans et al. 2003. Redshifts and kappa_ext:
# Birrer et al. 2020 (TDCOSMO IV).
name: B1608+656
z_lens: 0.6304
z_source: 1.394
images:
  - {name: B, x: -1.1541, y: -0.9029, parity: min}
  - {name: A, x: -0.4161, y: 1.0581, parity: min}
  - {name: C, x: -1.1607, y: 0.6044, parity: saddle}
  - {name: D, x: 0.7123, y: -0.1984, parity: saddle}
delays:
  - {from: B, to: A, days: 31.5, sigma: 1.5}
  - {from: B, to: C, days: 36.0, sigma: 1.5}
  - {from: B, to: D, days: 77.0, sigma: 1.5}
position_sigma: 0.005
kappa_ext: {mean: 0.1, sigma: 0.04}
perturbers:
  - {name: G2, kind: sis, x: -0.706, y: 0.134, theta_E: [0, 0.52]}
