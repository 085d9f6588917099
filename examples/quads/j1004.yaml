# A cluster lens. Positions and redshifts: Paraficz & Hjorth 2010 (arXiv:1002.2570). Delays:
# arXiv:2206.08597.
name: SDSSJ1004+4112
z_lens: 0.68
z_source: 1.734
images:
  - {name: C, x: 3.943, y: -8.868, parity: min}
  - {name: B, x: -8.412, y: -0.86, parity: min}
  - {name: A, x: -7.095, y: -4.389, parity: saddle}
  - {name: D, x: 1.303, y: 5.327, parity: saddle}
delays:
  - {from: C, to: B, days: 782.2, sigma: 0.43}
  - {from: C, to: A, days: 825.23, sigma: 0.46}
  - {from: C, to: D, days: 2458.47, sigma: 1.02}
