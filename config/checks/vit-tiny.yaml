# CBAFed's Table 2, cut down until one CPU core can run it.
studies:
  - name: vit-tiny
    extends: cbafed/svhn-vit
    dataset: {name: cifar10, max_train: 2000, max_test: 1000}
    image_size: 64
    crop_margin: 8
    warmup_epochs: 21
    rounds: 6
    seeds: [1]

  # At the preset's own size, which shows what the small images cost.
  - name: vit-tiny-224
    extends: cbafed/svhn-vit
    dataset: {name: cifar10, max_train: 2000, max_test: 1000}
    warmup_epochs: 21
    evaluate_every: 21
    seeds: [1]
    methods: [fedavg-lower]
