game: {name: sir}
sampler.agents: 9
sweep:
  method: [msa, omd]
  sampler.name: [agents, exact]
  game: [{name: soccer}, {name: grid_crowd, width: 9}]
