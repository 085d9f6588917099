# All numbers: Paraficz & Hjorth 2010 (arXiv:1002.2570).
name: SDSSJ1650+4251
z_lens: 0.577
z_source: 1.547
images:
  - {name: 1, x: 0.017, y: 0.872, parity: min}
  - {name: 2, x: -0.206, y: -0.291, parity: saddle}
delays:
  - {from: 1, to: 2, days: 49.5, sigma: 1.9}
