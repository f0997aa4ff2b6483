game:
  name: "a b"
  file: ~/x.h5
  states: 1_000
  discount: 0,9
  initial: [[0.25, 1e-3], [1, 2]]
  Q: -1
  H: .inf
  flag: yes
method: msa
sampler.agents: 1e6
record: [theta, f]
steps:
  policy: &a {initial: 0.1, delay: 5}
  value: {<<: *a, delay: auto}
