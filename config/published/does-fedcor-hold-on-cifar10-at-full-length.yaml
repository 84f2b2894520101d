title: Does FedCor hold on CIFAR-10, at the paper's 2,000 rounds?
note: The first 200 rounds of seed 1 had been seen for FedCor, Pow-d and Rand. No setting was changed after that.
studies:
  - {name: fedcor-cifar10-2spc-2000-rounds, extends: fedcor/cifar10-2spc, seeds: [1, 2, 3]}
