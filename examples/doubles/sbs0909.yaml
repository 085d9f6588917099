# All numbers: Paraficz & Hjorth 2010 (arXiv:1002.2570). The lens centre is uncertain.
name: SBS0909+532
z_lens: 0.83
z_source: 1.376
images:
  - {name: 1, x: 0.572, y: 0.494, parity: min}
  - {name: 2, x: -0.415, y: -0.004, parity: saddle}
delays:
  - {from: 1, to: 2, days: 45, sigma: 6.0}
