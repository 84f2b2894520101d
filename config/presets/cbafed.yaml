# CBAFed's settings, each stated once. docs/cbafed.md gives their sources.
# A name that starts with _ only serves other presets.

_common:
  experiment: table-1
  partition: dirichlet-classes
  concentration: 0.8
  clients: 10
  min_client_size: 10
  labelled_clients: 1
  model: resnet18
  image_size: 32
  crop_margin: 8
  flip: true
  warmup_epochs: 501
  rounds: 501
  lr: 0.03
  unlabelled_lr: 0.02
  local_epochs: 11
  unlabelled_epochs: 1
  batch_size: 64
  momentum: 0.9
  weight_decay: 0.0005
  clip_norm: 5
  seeds: [1, 2, 3]
  methods:
    [fedavg-upper, fedavg-lower, fedavg-residual, fedirm, fed-consist, fed-consist-fixed, rscfed, cbafed]

svhn:
  extends: _common
  dataset: svhn
  method_settings:
    cbafed: {max_threshold: 0.9}

cifar10: {extends: _common, dataset: cifar10}
cifar100: {extends: _common, dataset: cifar100, warmup_epochs: 1001, rounds: 1001}
fashion-mnist: {extends: _common, dataset: fashion-mnist, crop_margin: 4}

isic2018:
  extends: _common
  dataset: isic2018
  image_size: 224
  crop_margin: 16
  lr: 0.002
  unlabelled_lr: 0.001
  batch_size: 12
  method_settings:
    cbafed: {max_threshold: 0.9, labelled_weight: 10}
    rscfed: {lr_factor: 1, distance_scale: 0.01, labelled_distance_scale: 0.01}

svhn-vit:
  extends: svhn
  experiment: table-2
  model: vit-tiny
  pretrained: true
  image_size: 224
  crop_margin: 32
  lr: 0.003
  unlabelled_lr: 0.002
  warmup_epochs: 101
  rounds: 101

cifar10-two-labelled:
  extends: cifar10
  experiment: table-3
  labelled_clients: 2
  warmup_epochs: 506    # 46 rounds of 11

_ablation:
  experiment: table-4
  methods:
    - method: cbafed
      label: Fixed labels
      balanced_thresholds: false
      tail_classes: false
      local_connection: false
      server_connection: false
    - method: cbafed
      label: With thresholds
      tail_classes: false
      local_connection: false
      server_connection: false
    - {method: cbafed, label: With tail classes, local_connection: false, server_connection: false}
    - {method: cbafed, label: With connections}

cifar10-ablation: {extends: [cifar10, _ablation]}
cifar100-ablation: {extends: [cifar100, _ablation]}
fashion-mnist-ablation: {extends: [fashion-mnist, _ablation]}

_warmup: {experiment: figure-2, methods: [fedavg-lower, fedavg-residual]}

svhn-warmup: {extends: [svhn, _warmup]}
svhn-vit-warmup: {extends: [svhn-vit, _warmup]}

svhn-strategies:
  extends: svhn
  experiment: figure-3
  rounds: 200
  local_epochs: 1
  methods:
    - {method: pseudo-label, label: "Per batch, 1 epoch", labelling: per-batch}
    - {method: pseudo-label, label: "Per batch, 5 epochs", labelling: per-batch, unlabelled_epochs: 5}
    - {method: pseudo-label, label: "Fixed, 1 epoch"}
    - {method: pseudo-label, label: "Fixed, 5 epochs", unlabelled_epochs: 5}
    - {method: pseudo-label, label: "Relabelled, 5 epochs", labelling: per-epoch, unlabelled_epochs: 5}

fashion-mnist-sensitivity:
  extends: fashion-mnist
  experiment: figure-4
  seeds: [1]
  methods:
    - {method: cbafed, sweep: {base_threshold: [0.82, 0.83, 0.84, 0.85, 0.86]}}
    - {method: cbafed, sweep: {max_threshold: [0.91, 0.93, 0.95, 0.97, 0.99]}}
    # The paper's β from 0.06 to 0.08, over C = 10; then the code's cut-off, and β taken outright.
    - {method: cbafed, sweep: {tail_cutoff: [0.006, 0.0065, 0.007, 0.0075, 0.008, 0.03, 0.07]}}

# Two statements that the paper gives no experiment for. These designs are ours.

fashion-mnist-flexmatch:
  extends: fashion-mnist
  experiment: flexmatch
  methods:
    - method: cbafed
      label: With thresholds
      tail_classes: false
      local_connection: false
      server_connection: false
    - flexmatch

fashion-mnist-very-few:
  extends: fashion-mnist
  experiment: very-few-labels
  methods:
    - {method: fedavg-lower, sweep: {labelled_images: [30, 100, 300, 1000, all]}}
    - {method: cbafed, sweep: {labelled_images: [30, 100, 300, 1000, all]}}
