# Positions and companions: as tabulated in D. Gilman's MagniPy. Delays: Bonvin et al. 2019, who
# measured A1 and A2 as one. Redshifts and kappa_ext: Birrer et al. 2020 (TDCOSMO IV). G2 lies
# behind the lens, and is put in its plane.
name: WFI2033-4723
z_lens: 0.6575
z_source: 1.662
images:
  - {name: B, x: -1.445, y: -0.307, parity: min}
  - {name: A1, x: 0.751, y: 0.953, parity: min}
  - {name: A2, x: 0.039, y: 1.068, parity: saddle}
  - {name: C, x: 0.668, y: -0.585, parity: saddle}
delays:
  - {from: B, to: A1, days: 36.2, sigma: 0.75}
  - {from: B, to: C, days: 59.4, sigma: 1.3}
position_sigma: 0.005
kappa_ext: {mean: 0.047, sigma: 0.047}
perturbers:
  - {name: X, kind: sis, x: -0.245, y: 2.037, theta_E: [0, 0.06]}
  - {name: G2, kind: sis, x: 3.965, y: -0.022, theta_E: [0, 1.86]}
