# All numbers: Paraficz & Hjorth 2010 (arXiv:1002.2570). Its companions are not listed.
name: HE1104-1805
z_lens: 0.729
z_source: 2.319
images:
  - {name: 1, x: -1.936, y: -0.832, parity: min}
  - {name: 2, x: 0.965, y: 0.5, parity: saddle}
delays:
  - {from: 1, to: 2, days: 152.2, sigma: 2.9}
