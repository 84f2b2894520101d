# Tiny runs of every built-in method, model and partition, which pass each branch of a schedule.
# pin.py stores their numbers, and makes a study for each built-in that none of these has.
# Never change what a study here trains: add another.
studies:
  - &selection
    name: stacked-mlp
    extends: fedcor/fashion-mnist-2spc
    dataset: &data {name: fashion-mnist-sample, max_train: 240, max_test: 60}
    device: cpu
    clients: 8
    clients_per_round: 3
    batch_size: 10
    local_epochs: 2
    lr: 0.02
    weight_decay: 0.01
    lr_halved_after: [3, 5]
    rounds: 7
    seeds: [1]
    methods: [random, afl, powd, fedcor]
    method_settings:
      fedcor: &fits {warmup_rounds: 3, warmup_history: 1, refit_every: 2, warmup_steps: 5, refit_steps: 5}
      fedcor-2023: {<<: *fits, warmup_history: null, max_age: 4}
      afl: {left_out: 0.5, sharpness: 1}
      gaussian-check: {cohorts: 10}
      hics: {temperature: 2.5}
      divfl: {stochastic: false}

  - <<: *selection
    name: selectors
    model: small-cnn
    image_size: 14
    partition: dirichlet-clients
    clients: 20
    concentration: 2
    averaging: by-size
    validation: 0.1
    evaluate_every: 2
    methods:
      - random
      - afl
      - powd
      - fedcor
      - {method: fedcor, refit_every: never}
      - fedcor-2023
      - gaussian-check

  - name: central
    extends: fedcor/fashion-mnist-central
    dataset: *data
    device: cpu
    model: cnn
    rounds: 3
    lr_halved_after: [1]
    seeds: [1]

  - &semi
    name: semi
    extends: cbafed/fashion-mnist
    dataset: *data
    device: cpu
    model: small-cnn
    image_size: 12
    crop_margin: 2
    clients: 5
    batch_size: 16
    warmup_epochs: 7
    local_epochs: 3
    unlabelled_epochs: 2
    clip_norm: 1
    rounds: 4
    seeds: [1]
    methods:
      - fedavg-upper
      - fedavg-lower
      - fedavg-residual
      - fed-consist
      - fed-consist-fixed
      - fedirm
      - rscfed
      - {method: pseudo-label, sweep: {labelling: [fixed, per-epoch, per-batch]}}
      - cbafed
      - {method: cbafed, label: Fixed, balanced_thresholds: false, tail_classes: false, local_connection: false, server_connection: false}
    method_settings:
      fedavg-residual: {connect_every: 2}
      fed-consist: {threshold: 0.25}
      fed-consist-fixed: {threshold: 0.25}
      pseudo-label: {threshold: 0.25}
      fedirm: {ramp_rounds: 2, min_confidence: 0.1, max_entropy: 3}
      rscfed: {subsets: 2, subset_size: 3}
      cbafed: {connect_every: 2, base_threshold: 0.13, max_threshold: 0.2, fixed_threshold: 0.25, tail_cutoff: 0.08}

  - <<: *semi
    name: two-labelled
    labelled_clients: 2
    warmup_round_epochs: 3
    warmup_epochs: 9
    rounds: 1
    methods: [cbafed]

  - <<: *semi
    name: resnet18
    dataset: {name: fashion-mnist-sample, max_train: 40, max_test: 10}
    model: resnet18
    image_size: 28
    crop_margin: 0
    clients: 2
    warmup_epochs: 1
    local_epochs: 1
    unlabelled_epochs: 1
    rounds: 1
    methods: [cbafed]

  - <<: *selection
    name: general-mlp
    momentum: 0.5
    rounds: 3
    methods: [random]

  - <<: *selection
    name: rivals
    model: hics-cnn
    image_size: 16
    partition: dirichlet-parts
    concentrations: [0.1, 1]
    rounds: 5
    methods:
      - {method: clustered, sweep: {by: [size, similarity]}}
      - {method: divfl, sweep: {gradients: [stale, fresh]}}
      - oort
      - hics
      - {method: fedcor, probes: 2}

  - <<: *selection
    name: optimisers
    model: lenet
    image_size: 16
    momentum: 0.5
    rounds: 4
    methods:
      - {method: random, sweep: {optimiser: [fedprox, scaffold, fedavgm, fedadam, fedyogi]}}
      - {method: random, reset_momentum: true}

  - <<: *semi
    name: joined
    clients_per_round: 2
    warmup_epochs: 2
    methods:
      - {method: cbafed, optimiser: scaffold, selector: {name: fedcor, <<: *fits}}

  - &few
    name: few-labels
    extends: few-labels/labelled-clients
    dataset: *data
    device: cpu
    image_size: 12
    clients: 4
    batch_size: 16
    warmup_epochs: 4
    rounds: 2
    lr_halved_after: []
    seeds: [1]
    methods: [flexmatch, fixmatch, sage, {method: cbafed, strong_view: true, labelled_images: 30}]
    method_settings:
      flexmatch: {threshold: 0.2}
      fixmatch: {threshold: 0.2, warm_start: false}
      sage: {threshold: 0.2, warm_start: false}
      cbafed: {base_threshold: 0.13, max_threshold: 0.2, warmup_connection: true}
      fedavg-lower: {steps_per_round: null}
      fedavg-upper: {warm_start: false}

  - <<: *few
    name: every-client
    extends: few-labels/every-client
    labels: {at: every-client, per_class: 6}
    partition: dirichlet-pairs
    warmup_round_epochs: 11
    clients_per_round: 3
    methods: [fedavg-lower, cbafed, flexmatch, {method: fixmatch, labelled_by: global}, {method: sage, model: resnet8}]

  - <<: *few
    name: server
    extends: few-labels/server
    labels: {at: server, share: 0.25}
    clients_per_round: 3
    methods: [fedavg-upper, cbafed, flexmatch, fixmatch, sage]

  - {name: plain, extends: fedavg/dirichlet, dataset: *data, device: cpu, clients: 3, rounds: 2, seeds: [1]}
