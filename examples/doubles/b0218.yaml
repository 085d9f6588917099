# All numbers: Paraficz & Hjorth 2010 (arXiv:1002.2570). The lens centre is uncertain.
name: B0218+357
z_lens: 0.685
z_source: 0.944
images:
  - {name: 1, x: 0.25, y: -0.119, parity: min}
  - {name: 2, x: -0.052, y: 0.007, parity: saddle}
delays:
  - {from: 1, to: 2, days: 10.1, sigma: 1.55}
