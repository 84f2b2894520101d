title: Does FedCor hold on CIFAR-10, in a tenth of the paper's rounds?
studies:
  - {extends: fedcor/cifar10-2spc, rounds: 200, seeds: [1], methods: [fedcor, powd, random]}
  - {extends: fedcor/cifar10-central, seeds: [1]}
