# A million states, split over the ranks, for a job that may be stopped and requeued.
#   amsa check run/examples/cluster.yaml --ranks 64
#   sbatch --ntasks=64 --time=4:00:00 run/amsa.slurm run/examples/cluster.yaml
game: {name: grid_crowd, width: 1000, height: 1000}
stop: {iterations: 100000, tolerance: 1e-2}
output: {checkpoint_seconds: 600}
