# A double, so point-symmetric by default. All numbers: Paraficz & Hjorth 2010 (arXiv:1002.2570).
name: HE1104-1805
z_lens: 0.729
z_source: 2.319
images:
  - {name: B, x: -1.936, y: -0.832, parity: min}
  - {name: A, x:  0.965, y:  0.500, parity: saddle}
delays:
  - {from: B, to: A, days: 152.2, sigma: 2.9}
