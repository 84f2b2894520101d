# Three selectors on CIFAR-10 2SPC for 200 of the paper's 2,000 rounds, and central training.
studies:
  - extends: fedcor/cifar10-2spc
    rounds: 200
    seeds: [1]
    methods: [fedcor, powd, random]
  - extends: fedcor/cifar10-central
    seeds: [1]
