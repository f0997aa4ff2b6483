system: {name: nested, levels: 3}
steps: {level1: {initial: 1, power: 1}}
output: {record: [f]}
