# Two sources: the quasar, and a knot taken to be at its redshift.
# All numbers: Paraficz & Hjorth 2010 (arXiv:1002.2570).
name: Q0957+561
z_lens: 0.356
z_source: 1.41
images:
  - {name: A, x: 1.408, y:  5.034, parity: min}
  - {name: B, x: 0.182, y: -1.018, parity: saddle}
delays:
  - {from: A, to: B, days: 422.6, sigma: 0.6}
more_sources:
  - z_source: 1.41
    images:
      - {name: A, x:  2.86, y:  3.47, parity: min}
      - {name: B, x: -1.54, y: -0.05, parity: saddle}
model:
  shear: 0.2                  # the lens lies in a cluster
