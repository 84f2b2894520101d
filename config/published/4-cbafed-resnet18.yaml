# Three of CBAFed's rows on Fashion-MNIST, with the paper's model on a short schedule.
studies:
  - extends: cbafed/fashion-mnist
    warmup_epochs: 21
    rounds: 6
    seeds: [1]
    methods: [fedavg-lower, fedavg-residual, cbafed]
