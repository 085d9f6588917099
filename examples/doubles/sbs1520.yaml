# All numbers: Paraficz & Hjorth 2010 (arXiv:1002.2570). The lens centre is uncertain. Its
# companions are not listed.
name: SBS1520+530
z_lens: 0.761
z_source: 1.855
images:
  - {name: 1, x: 1.13, y: 0.387, parity: min}
  - {name: 2, x: -0.296, y: -0.265, parity: saddle}
delays:
  - {from: 1, to: 2, days: 130, sigma: 3.0}
