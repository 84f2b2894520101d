# Five of CBAFed's rows on CIFAR-10, with a small model on a short schedule.
studies:
  - extends: cbafed/cifar10
    model: small-cnn
    warmup_epochs: 201
    rounds: 11
    methods: [fedavg-upper, fedavg-lower, fedavg-residual, fed-consist-fixed, cbafed]
