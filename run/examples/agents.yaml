# The paper's setting: agents play the game, and the learner sees only their samples.
#   mpirun -n 2 amsa run run/examples/agents.yaml
game: {name: random_mfg, states: 30, actions: 10}
sampler: {agents: 65536}
stop: {iterations: 5000}
