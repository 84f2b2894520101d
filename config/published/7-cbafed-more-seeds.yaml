# The studies of parts 2 and 3 at five more seeds.
title: More seeds of CBAFed with a small model
note: >-
  Part 7's seeds were added after seeds 1 to 3 had been seen.
  The scale all-published judges all of them together.
studies:
  - &short
    extends: cbafed/fashion-mnist
    model: small-cnn
    warmup_epochs: 201
    rounds: 11
    seeds: [4, 5, 6, 7, 8]
  - {<<: *short, extends: cbafed/fashion-mnist-ablation}
  - <<: *short
    extends: cbafed/cifar10
    methods: [fedavg-upper, fedavg-lower, fedavg-residual, fed-consist-fixed, cbafed]
