# Positions and delays: the PG1115+080 example of GLASS (Coles, Read & Saha 2014).
# The delays' limits and the settings are those of the GLASS run that this is compared with.
name: PG1115+080
z_lens: 0.31
z_source: 1.722
images:
  - {name: C, x: 0.355, y: 1.322, parity: min}
  - {name: A1, x: -0.909, y: -0.714, parity: min}
  - {name: A2, x: -1.093, y: -0.26, parity: saddle}
  - {name: B, x: 0.717, y: -0.627, parity: saddle}
delays:
  - {from: C, to: A1, days: 13.3, within: 0.25}
  - {from: A2, to: B, days: 11.7, within: 0.25}
model: {prior: uniform, rp: 10, sp: 5, tile: 0.152093, shear: 0.074557, H0: [50, 90]}
