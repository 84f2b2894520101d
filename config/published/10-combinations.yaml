# Does FedCor's gain survive another optimiser, and clients with no labels?
title: FedCor with other optimisers, and with CBAFed
studies:
  - &optimiser
    name: with-fedprox
    extends: fedcor/fashion-mnist-2spc
    optimiser: fedprox
    seeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
    methods: [fedcor, random]
  - {<<: *optimiser, name: with-scaffold, optimiser: scaffold}
  - {<<: *optimiser, name: with-fedavgm, optimiser: fedavgm}

  - name: with-cbafed
    extends: cbafed/fashion-mnist
    model: small-cnn
    clients: 50
    labelled_clients: 5
    clients_per_round: 10
    warmup_epochs: 506    # 46 rounds of 11
    rounds: 51
    seeds: [1, 2, 3, 4, 5]
    methods:
      - cbafed
      - {method: cbafed, selector: powd}
      - {method: cbafed, selector: fedcor}
