# CBAFed with small-cnn on the whole of Fashion-MNIST. Two rows are also in bfloat16.
studies:
  - &short
    extends: cbafed/fashion-mnist
    model: small-cnn
    warmup_epochs: 51
    rounds: 11
    methods:
      - fedavg-upper
      - fedavg-lower
      - fedavg-residual
      - method: cbafed
        label: Fixed labels
        balanced_thresholds: false
        tail_classes: false
        local_connection: false
        server_connection: false
      - cbafed
      - {method: fedavg-upper, precision: bfloat16}
      - {method: cbafed, precision: bfloat16}

  - name: more-partitions
    extends: cbafed/fashion-mnist
    model: small-cnn
    rounds: 11
    seeds: [4, 5, 6]
    methods: [fedavg-upper]
