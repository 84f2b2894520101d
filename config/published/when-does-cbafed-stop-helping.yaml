title: When does CBAFed stop helping, and are its thresholds better than FlexMatch's?
studies:
  - &short
    name: very-few
    extends: cbafed/fashion-mnist-very-few
    model: small-cnn
    warmup_epochs: 66
    rounds: 6
    seeds: [1, 2, 3, 4, 5]
  - {<<: *short, name: flexmatch, extends: cbafed/fashion-mnist-flexmatch}
