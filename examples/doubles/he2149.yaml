# All numbers: Paraficz & Hjorth 2010 (arXiv:1002.2570).
name: HE2149-2745
z_lens: 0.495
z_source: 2.03
images:
  - {name: 1, x: 0.714, y: -1.15, parity: min}
  - {name: 2, x: -0.176, y: 0.296, parity: saddle}
delays:
  - {from: 1, to: 2, days: 103, sigma: 12.0}
