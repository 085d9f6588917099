# All numbers: Paraficz & Hjorth 2010 (arXiv:1002.2570). The lens centre is uncertain.
name: PKS1830-211
z_lens: 0.885
z_source: 2.507
images:
  - {name: 1, x: -0.498, y: 0.456, parity: min}
  - {name: 2, x: 0.151, y: -0.268, parity: saddle}
delays:
  - {from: 1, to: 2, days: 26, sigma: 4.5}
