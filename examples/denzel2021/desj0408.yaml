# The numbers that Denzel et al. 2021 gave to GLASS, in a rotated frame; limits are in physical
# units.
name: DESJ0408-5354
z_lens: 0.597
z_source: 2.375
images:
  - {name: 1, x: 1.246, y: -2.1517, parity: min}
  - {name: 2, x: 0.0435, y: 1.8639, parity: min}
  - {name: 3, x: 1.2633, y: 1.774, parity: saddle}
  - {name: 4, x: -1.368, y: 0.153, parity: saddle}
delays:
  - {from: 1, to: 2, days: 112.1, within: 2.1}
  - {from: 2, to: 4, days: 42.4, within: 17.6}
  - {from: 1, to: 4, days: 155.5, within: 12.8}
model:
  prior: uniform
  tile: 0.3552
  gradient: 60
  shear: 0.06193
  steepness: [0.5, null]
