title: Does CBAFed depend on its thresholds, or on having one labelled client?
studies:
  - &small
    extends: cbafed/fashion-mnist-sensitivity
    model: small-cnn
    warmup_epochs: 201
    rounds: 11
  - {<<: *small, extends: cbafed/cifar10-two-labelled, seeds: [1, 2, 3, 4, 5]}
