# SAGE's benchmark, with a tenth of the labels on every client. docs/few-labels.md gives the sources.

_common:
  experiment: benchmark
  partition: dirichlet-pairs
  concentration: 0.1
  clients: 20
  clients_per_round: 8
  model: resnet8
  image_size: 32
  crop_margin: 8
  margin_by: reflection
  flip: true
  lr: 0.1
  local_epochs: 5
  batch_size: 128
  momentum: 0.9
  weight_decay: 0.0001
  warmup_epochs: 506    # these three are ours, for a method with a warm-up that you may add
  unlabelled_lr: 0.1
  unlabelled_epochs: 5
  seeds: [1, 2, 3]
  methods:
    - fedavg-upper
    - fedavg-lower
    - {method: fixmatch, label: "FixMatch, local"}
    - {method: fixmatch, label: "FixMatch, global", labelled_by: global}
    - sage

cifar10: {extends: _common, dataset: cifar10, labels: {at: every-client, per_class: 500}, rounds: 300}
cifar100: {extends: _common, dataset: cifar100, labels: {at: every-client, per_class: 50}, rounds: 500}
svhn: {extends: _common, dataset: svhn, labels: {at: every-client, per_class: 460}, rounds: 150}
