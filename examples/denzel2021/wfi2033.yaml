# The numbers that Denzel et al. 2021 gave to GLASS, in a rotated frame; limits are in physical
# units.
name: WFI2033-4723
z_lens: 0.661
z_source: 1.66
images:
  - {name: 1, x: 0.5946, y: 1.3533, parity: min}
  - {name: 2, x: 0.3076, y: -1.2097, parity: min}
  - {name: 3, x: 0.8612, y: -0.6561, parity: saddle}
  - {name: 4, x: -0.8817, y: -0.2255, parity: saddle}
delays:
  - {from: 1, to: 2, days: 35.5, within: 1.4}
  - {from: 3, to: 4, days: 27.1, within: 4.1}
model:
  prior: uniform
  tile: 0.21117
  gradient: 60
  shear: 0.04912
  steepness: [0.25, null]
