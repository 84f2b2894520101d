# CBAFed's eight rows and its ablation on Fashion-MNIST, with a small model on a short schedule.
studies:
  - &short
    extends: cbafed/fashion-mnist
    model: small-cnn
    warmup_epochs: 201
    rounds: 11
  - {<<: *short, extends: cbafed/fashion-mnist-ablation}
