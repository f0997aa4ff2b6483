# Eight single trajectories with steps chosen by hand. Add method=msa to compare the two methods.
#   mpirun -n 2 amsa run run/examples/trials.yaml
game: {name: random_mfg, states: 10, actions: 4}
method: amsa
sampler: {agents: 1}
steps:
  policy: {initial: 0.01, delay: 10000, power: 0.5}
  mean_field: {initial: 0.02, delay: 10000, power: 0.5}
  value: {initial: 0.05, delay: 10000, power: 0.5}
  estimate: {initial: 0.5}
stop: {iterations: 1000000}
trials: 8
