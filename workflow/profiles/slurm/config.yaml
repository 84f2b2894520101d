# Your account, partitions and time limit go in slurm.yaml: see docs/cluster.md.
executor: slurm
jobs: 100
local-cores: 2
retries: 2
latency-wait: 60
slurm-status-command: squeue # sacct hangs after scancel, and where accounting is off
slurm-init-seconds-before-status-checks: 10
