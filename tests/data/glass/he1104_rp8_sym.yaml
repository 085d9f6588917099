# Positions and delays: Paraficz & Hjorth 2010 (arXiv:1002.2570).
# The delays' limits and the settings are those of the GLASS run that this is compared with.
name: HE1104-1805
z_lens: 0.729
z_source: 2.32
images:
  - {name: B, x: -1.936, y: -0.832, parity: min}
  - {name: A, x: 0.965, y: 0.5, parity: saddle}
delays:
  - {from: B, to: A, days: 152.2, within: 0.25}
model: {prior: uniform, rp: 8, sp: 1, tile: 0.301030, shear: 0.054482, H0: [50, 90]}
