# Does bfloat16 cost ResNet-18 accuracy?
studies:
  - extends: cbafed/fashion-mnist
    dataset: fashion-mnist-sample
    warmup_epochs: 31
    evaluate_every: 31
    methods: [{method: fedavg-residual, sweep: {precision: [float32, bfloat16]}}]
