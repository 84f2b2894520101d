# Every step of both papers in a few minutes, offline, on a bundled sample of Fashion-MNIST.
title: FedCor and CBAFed, in miniature
note: >-
  Demo: a small sample, small models and short schedules.
  These numbers are not comparable with the papers.

studies:
  - &fedcor
    name: fedcor
    extends: fedcor/fashion-mnist-2spc
    dataset: fashion-mnist-sample
    clients: 50
    lr: 0.02
    rounds: 100
    target: 0.6
    seeds: [1, 2, 3]
    baseline: random
    metric: rounds_to_target

  - <<: *fedcor
    name: fedcor-anneal
    baseline: null
    extends: fedcor/fashion-mnist-anneal
    seeds: [1]
    methods: [{method: fedcor, sweep: {anneal: [0.5, 0.95]}}]

  - <<: *fedcor
    name: fedcor-gaussian
    extends: fedcor/fashion-mnist-gaussian
    rounds: 15
    target: null
    baseline: null
    metric: accuracy
    seeds: [1]

  - name: cbafed
    extends: cbafed/fashion-mnist
    dataset: fashion-mnist-sample
    model: small-cnn
    warmup_epochs: 51
    rounds: 6
    seeds: [1]
