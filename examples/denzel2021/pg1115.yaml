# The numbers that Denzel et al. 2021 gave to GLASS, in a rotated frame; limits are in physical
# units.
name: PG1115+080
z_lens: 0.311
z_source: 1.735
images:
  - {name: 1, x: 0.1144, y: 1.3728, parity: min}
  - {name: 2, x: -0.7865, y: -0.8723, parity: min}
  - {name: 3, x: -1.0582, y: -0.429, parity: saddle}
  - {name: 4, x: 0.858, y: -0.4576, parity: saddle}
delays:
  - {from: 1, to: 2, days: 13.3, within: 0.9}
  - {from: 3, to: 4, days: 11.7, within: 1.5}
model:
  prior: uniform
  tile: 0.19679
  gradient: 60
  shear: 0.2238
  steepness: [0.5, null]
