# ResNet-18 on Fashion-MNIST with the paper's whole warm-up, then CBAFed's first 51 rounds.
title: CBAFed with the paper's model and warm-up
last_state_mb: 1000    # so that CBAFed can later go on towards round 501
studies:
  - {name: warm-up, extends: cbafed/fashion-mnist, seeds: [1], methods: [fedavg-residual, fedavg-lower]}
  - {name: first-rounds, extends: cbafed/fashion-mnist, seeds: [1], rounds: 51, methods: [fedavg-lower, fedavg-residual, cbafed]}
