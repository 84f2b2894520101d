title: Does CBAFed hold with a small model, on a short schedule?
studies:
  - &small
    extends: cbafed/fashion-mnist
    model: small-cnn
    warmup_epochs: 201
    rounds: 11
    seeds: [1, 2, 3, 4, 5, 6, 7, 8]
    note: Seeds 4 to 8 were added after the first three had been seen.
  - {<<: *small, extends: cbafed/fashion-mnist-ablation}
  - <<: *small
    extends: cbafed/cifar10
    methods: [fedavg-upper, fedavg-lower, fedavg-residual, fed-consist-fixed, cbafed]
