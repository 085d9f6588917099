# Positions: as tabulated in D. Gilman's MagniPy. Satellite: Blackburne et al. 2011. Delay, with A1
# to A3 measured as one: Paraficz & Hjorth 2010 (arXiv:1002.2570). Redshifts: Denzel et al. 2021.
name: RXJ0911+0551
z_lens: 0.769
z_source: 2.763
images:
  - {name: B, x: 2.283, y: 0.274, parity: min}
  - {name: A2, x: -0.946, y: -0.112, parity: min}
  - {name: A1, x: -0.688, y: -0.517, parity: saddle}
  - {name: A3, x: -0.672, y: 0.442, parity: saddle}
delays:
  - {from: B, to: A2, days: 146, sigma: 8}
position_sigma: 0.005
perturbers:
  - {name: satellite, kind: sis, x: 0.767, y: 0.657, theta_E: [0, 0.48]}
