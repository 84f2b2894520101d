# An evening on 2 cores, on the whole of Fashion-MNIST: FedCor at the paper's settings,
# and CBAFed with a small model on a short schedule.
studies:
  - extends: fedcor/fashion-mnist-2spc
  - extends: fedcor/fashion-mnist-1spc
  - extends: fedcor/fashion-mnist-dir
  - extends: fedcor/fashion-mnist-refits
  - extends: fedcor/fashion-mnist-anneal
  - extends: fedcor/fashion-mnist-gaussian
  - extends: fedcor/fashion-mnist-central

  - &short
    extends: cbafed/fashion-mnist
    model: small-cnn
    warmup_epochs: 201
    rounds: 31
  - {<<: *short, extends: cbafed/fashion-mnist-ablation}
