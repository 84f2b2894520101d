title: Does CBAFed hold at the paper's settings, in bfloat16 on a GPU?
studies:
  - name: cbafed-fashion-mnist-bfloat16
    extends: cbafed/fashion-mnist
    precision: bfloat16
    methods: [fedavg-lower, fedavg-residual, cbafed]
