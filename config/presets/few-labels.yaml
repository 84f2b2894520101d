# One study for each scenario of labels, sized for a laptop. Each has about 3,000 labels. They are in no paper.
# All rows start from one plain warm-up, and get the same rounds. docs/few-labels.md gives the reasons.

_common:
  experiment: scenarios
  halvings_follow_rounds: true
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
  lr: 0.03
  unlabelled_lr: 0.02
  local_epochs: 1
  unlabelled_epochs: 1
  batch_size: 64
  momentum: 0.9
  weight_decay: 0.0005
  clip_norm: 5
  seeds: [1, 2, 3, 4, 5]
  baseline: fedavg-lower
  methods:
    - fedavg-upper
    - fedavg-lower
    - cbafed
    - flexmatch
    - {method: fixmatch, label: "FixMatch, local"}
    - {method: fixmatch, label: "FixMatch, global", labelled_by: global}
    - sage

labelled-clients:
  extends: _common
  labelled_clients: 1
  warmup_epochs: 200
  local_epochs: 11
  rounds: 6
  lr_halved_after: [4, 5]
  method_settings:
    fedavg-upper: &warm {warm_start: true}
    fedavg-lower: {steps_per_round: 1400}
    cbafed: &plain {warmup_connection: false}

every-client:
  extends: _common
  labels: {at: every-client, per_class: 300}
  clients_per_round: 5
  warmup_epochs: 300
  warmup_round_epochs: 1
  rounds: 26
  lr_halved_after: [20, 23]
  method_settings:
    fedavg-upper: *warm
    fedavg-lower: {steps_per_round: 230}
    cbafed: *plain
    fixmatch: *warm
    sage: *warm

server:
  extends: _common
  labels: {at: server, per_class: 300}
  clients_per_round: 5
  warmup_epochs: 100
  local_epochs: 3
  rounds: 21
  lr_halved_after: [16, 19]
  method_settings:
    fedavg-upper: *warm
    fedavg-lower: {steps_per_round: 360}
    cbafed: *plain
