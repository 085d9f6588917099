# All numbers: Paraficz & Hjorth 2010 (arXiv:1002.2570).
name: FBQ0951+2635
z_lens: 0.24
z_source: 1.246
images:
  - {name: 1, x: 0.75, y: 0.459, parity: min}
  - {name: 2, x: -0.142, y: -0.169, parity: saddle}
delays:
  - {from: 1, to: 2, days: 16, sigma: 2.0}
