title: Does CBAFed hold with the paper's model, at one seed on a CPU?
studies:
  - name: cbafed-fashion-mnist-resnet18-short
    extends: cbafed/fashion-mnist
    warmup_epochs: 21
    rounds: 6
    seeds: [1]
    methods: [fedavg-lower, fedavg-residual, cbafed]
  - name: cbafed-fashion-mnist-warm-up
    extends: cbafed/fashion-mnist
    seeds: [1]
    methods: [fedavg-residual]
