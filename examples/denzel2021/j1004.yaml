# The numbers that Denzel et al. 2021 gave to GLASS, in a rotated frame; limits are in physical
# units.
name: SDSSJ1004+4112
z_lens: 0.68
z_source: 1.74
images:
  - {name: 1, x: 8.8524, y: -4.4394, parity: min}
  - {name: 2, x: -5.7576, y: -6.3567, parity: min}
  - {name: 3, x: -2.4633, y: -8.1876, parity: saddle}
  - {name: 4, x: -2.3695, y: 4.6378, parity: saddle}
delays:
  - {from: 1, to: 2, days: 821.6, within: 2.1}
  - {from: 2, to: 3, days: 40.6, within: 1.8}
model:
  prior: uniform
  tile: 1.4147
  gradient: 60
  shear: 0.09878
  steepness: [0.25, null]
