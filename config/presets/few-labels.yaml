# One study for each scenario of labels, sized for a laptop. Each has about 3,000 labels. They are in no paper.

_common:
  experiment: scenarios
  dataset: fashion-mnist
  partition: dirichlet-classes
  concentration: 0.8
  clients: 20
  min_client_size: 10
  model: small-cnn
  image_size: 28
  crop_margin: 4
  margin_by: reflection
  flip: true
  warmup_epochs: 66
  lr: 0.03
  unlabelled_lr: 0.02
  local_epochs: 1
  unlabelled_epochs: 1
  batch_size: 64
  momentum: 0.9
  weight_decay: 0.0005
  clip_norm: 5
  seeds: [1, 2, 3, 4, 5]
  methods:
    - fedavg-upper
    - fedavg-lower
    - fedavg-residual
    - cbafed
    - {method: cbafed, label: "CBAFed, strong view", strong_view: true}
    - flexmatch
    - {method: fixmatch, label: "FixMatch, local"}
    - {method: fixmatch, label: "FixMatch, global", labelled_by: global}
    - sage

labelled-clients: {extends: _common, labelled_clients: 1, local_epochs: 11, rounds: 6}

every-client:
  extends: _common
  labels: {at: every-client, per_class: 300}
  clients_per_round: 5
  rounds: 26
  warmup_round_epochs: 1    # with 11, the connection's only mix would be 80 % the first round's model

server:
  extends: _common
  labels: {at: server, per_class: 300}
  clients_per_round: 5
  local_epochs: 3
  rounds: 21
