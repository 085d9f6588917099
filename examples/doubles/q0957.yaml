# All numbers: Paraficz & Hjorth 2010 (arXiv:1002.2570). The second source is a knot, taken to be at
# the quasar's redshift.
name: Q0957+561
z_lens: 0.356
z_source: 1.41
images:
  - {name: 1, x: 1.408, y: 5.034, parity: min}
  - {name: 2, x: 0.182, y: -1.018, parity: saddle}
delays:
  - {from: 1, to: 2, days: 422.6, sigma: 0.6}
more_sources:
  - z_source: 1.41
    images:
      - {name: 1b, x: 2.86, y: 3.47, parity: min}
      - {name: 2b, x: -1.54, y: -0.05, parity: saddle}
