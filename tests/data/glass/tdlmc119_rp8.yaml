# Positions and delays: TDLMC rung 2, seed 119 (Ding et al. 2021).
# The delays' limits and the settings are those of the GLASS run that this is compared with.
name: TDLMC 119
z_lens: 0.498
z_source: 2.482
images:
  - {name: C, x: 1.085, y: 0.705, parity: min}
  - {name: B, x: -1.128, y: -0.571, parity: min}
  - {name: D, x: -0.727, y: 0.93, parity: saddle}
  - {name: A, x: 0.558, y: -1.01, parity: saddle}
delays:
  - {from: C, to: B, days: 3.869, within: 0.25}
  - {from: B, to: D, days: 8.622, within: 0.25}
  - {from: D, to: A, days: 2.107, within: 0.25}
model: {prior: uniform, rp: 8, sp: 1, tile: 0.184847, shear: 0.068180, H0: [50, 90]}
