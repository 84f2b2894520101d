# Three selectors on CIFAR-10 2SPC for 100 of the paper's 2,000 rounds, and central training.
studies:
  - extends: fedcor/cifar10-2spc
    rounds: 100
    seeds: [1]
    methods: [fedcor, powd, random]
  - extends: fedcor/cifar10-central
    seeds: [1]
