title: Does FedCor's gain survive another optimiser, and clients with no labels?
studies:
  - &optimiser
    name: with-fedprox
    extends: fedcor/fashion-mnist-2spc
    optimiser: fedprox
    seeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
    methods: [fedcor, random]
    baseline: random
    metric: rounds_to_target
    note: >-
      We chose rounds to target as the metric after seeing both that and the accuracy.
      The studies whose names end in by-accuracy judge the same runs by the other.
  - &scaffold {<<: *optimiser, name: with-scaffold, optimiser: scaffold}
  - &fedavgm {<<: *optimiser, name: with-fedavgm, optimiser: fedavgm}
  - {<<: *optimiser, name: with-fedprox-by-accuracy, metric: accuracy}
  - {<<: *scaffold, name: with-scaffold-by-accuracy, metric: accuracy}
  - {<<: *fedavgm, name: with-fedavgm-by-accuracy, metric: accuracy}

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
    baseline: CBAFed
    note: >-
      Pow-d's verdict rests on taking the last tenth over the two mixing rounds.
      Over all its six rounds, the interval includes 0.
