# The numbers that Denzel et al. 2021 gave to GLASS, in a rotated frame; limits are in physical
# units.
name: RXJ0911+0551
z_lens: 0.769
z_source: 2.763
images:
  - {name: 1, x: -2.2662, y: 0.2904, parity: min}
  - {name: 2, x: 0.963, y: -0.0951, parity: min}
  - {name: 3, x: 0.7019, y: -0.502, parity: saddle}
  - {name: 4, x: 0.6861, y: 0.4555, parity: saddle}
delays:
  - {from: 1, to: 2, days: 146, within: 8}
perturbers:
  - {kind: point, x: -0.7582, y: 0.6658, theta_E: [0.0424, 1.341]}
model:
  prior: uniform
  tile: 0.32639
  gradient: 60
  shear: 0.1695
  steepness: [0.5, null]
