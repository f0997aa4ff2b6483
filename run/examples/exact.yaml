# The quickest way to an accurate equilibrium of a game that has a model.
#   amsa run run/examples/exact.yaml
game: {name: beach_bar, n: 20, bar_loc: 10, horizon: 15}
stop: {tolerance: 1e-6}
