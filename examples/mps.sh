# Has the runs of one Slurm job share their GPU through NVIDIA's MPS. See docs/cluster.md.
if [ -n "$CUDA_VISIBLE_DEVICES" ]; then
    CUDA_MPS_PIPE_DIRECTORY=$(mktemp -d) # so that this job's daemon meets no other
    CUDA_MPS_LOG_DIRECTORY=$CUDA_MPS_PIPE_DIRECTORY
    export CUDA_MPS_PIPE_DIRECTORY CUDA_MPS_LOG_DIRECTORY
    nvidia-cuda-mps-control -d || exit
    trap 'echo quit | nvidia-cuda-mps-control' EXIT
    export CUDA_VISIBLE_DEVICES=0 # the daemon numbers its own GPUs from 0
fi
