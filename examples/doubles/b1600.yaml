# All numbers: Paraficz & Hjorth 2010 (arXiv:1002.2570). Its companions are not listed.
name: B1600+434
z_lens: 0.41
z_source: 1.59
images:
  - {name: 1, x: 0.61, y: 0.814, parity: min}
  - {name: 2, x: -0.11, y: -0.369, parity: saddle}
delays:
  - {from: 1, to: 2, days: 51, sigma: 4.0}
