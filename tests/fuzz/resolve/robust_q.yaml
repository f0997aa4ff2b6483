game: {name: garnet, discount: 0.5}
system: {name: robust_q, radius: 0.1}
start: {file: a.h5}
