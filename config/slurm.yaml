# Your cluster's facts. `--slurm` reads this file from the folder that you run in.

# account: my-project
# partition: cpu           # for jobs without a GPU
# gpu_partition: gpu       # for jobs with one
time_limit: 24h            # a longer run carries on over several jobs
gpus: auto                 # `never` on a cluster that has none
# gres: gpu:a100:1
