# The numbers that Denzel et al. 2021 gave to GLASS, in a rotated frame; limits are in physical
# units.
name: RXJ1131-1231
z_lens: 0.295
z_source: 0.658
images:
  - {name: 1, x: 1.3919, y: 1.6385, parity: min}
  - {name: 2, x: -0.9619, y: 2.0556, parity: min}
  - {name: 3, x: 0.2895, y: 2.1301, parity: saddle}
  - {name: 4, x: -0.232, y: -1.1771, parity: saddle}
delays:
  - {from: 1, to: 2, days: 1.5, within: 2.49}
  - {from: 2, to: 3, days: 9.61, within: 1.97}
  - {from: 3, to: 4, days: 87, within: 8}
perturbers:
  - {kind: point, x: 0.5141, y: -0.1371, theta_E: [0.09007, 1.274]}
model:
  prior: uniform
  tile: 0.32422
  gradient: 60
  shear: 0.05097
  steepness: [0.5, null]
