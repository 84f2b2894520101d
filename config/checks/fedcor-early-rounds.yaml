# FedCor's first 60 rounds on the whole of Fashion-MNIST. docs/fedcor.md has the outcome.
studies:
  - &early
    extends: fedcor/fashion-mnist-2spc
    rounds: 60
    seeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
  - {<<: *early, extends: fedcor/fashion-mnist-1spc}
  - {<<: *early, extends: fedcor/fashion-mnist-dir}
