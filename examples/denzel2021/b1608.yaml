# The numbers that Denzel et al. 2021 gave to GLASS, in a rotated frame; limits are in physical
# units.
name: B1608+656
z_lens: 0.63
z_source: 1.39
images:
  - {name: 1, x: -0.8215, y: 1.2798, parity: min}
  - {name: 2, x: 1.0982, y: 0.4237, parity: min}
  - {name: 3, x: 0.6745, y: 1.202, parity: saddle}
  - {name: 4, x: -0.2248, y: -0.6399, parity: saddle}
delays:
  - {from: 1, to: 2, days: 31.5, within: 1.5}
  - {from: 2, to: 3, days: 4.5, within: 1.5}
  - {from: 3, to: 4, days: 41, within: 1.5}
perturbers:
  - {kind: point, x: 0.1384, y: 0.7869, theta_E: [0.12, 1.2]}
model:
  prior: uniform
  tile: 0.21725
  gradient: 60
  shear: 0.1356
  steepness: [0, null]
