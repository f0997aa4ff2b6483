game: {name: random_mfg, states: 2, criterion: finite, horizon: 3, initial: [0.4, 0.6]}
system: {entropy: 0.1}
sampler: {name: states, draws: 2}
steps: {policy: {initial: 0.1, lookahead: 1}}
stop: {tolerance: 1e-4, metric: return}
