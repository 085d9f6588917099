# The numbers that Denzel et al. 2021 gave to GLASS, in a rotated frame; limits are in physical
# units.
name: HE0435-1223
z_lens: 0.454
z_source: 1.689
images:
  - {name: 1, x: 1.3492, y: -0.3571, parity: min}
  - {name: 2, x: -1.1806, y: -0.0694, parity: min}
  - {name: 3, x: -0.0595, y: -1.0913, parity: saddle}
  - {name: 4, x: 0.1885, y: 1.131, parity: saddle}
delays:
  - {from: 1, to: 2, days: 2.1, within: 0.78}
  - {from: 2, to: 3, days: 6, within: 1.07}
  - {from: 3, to: 4, days: 8.37, within: 1.31}
model:
  prior: uniform
  tile: 0.19938
  gradient: 60
  shear: 0.1908
  steepness: [0.5, null]
