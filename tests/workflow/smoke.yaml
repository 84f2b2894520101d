# Every kind of figure, on almost nothing. The test adds each built-in method that is not listed.
studies:
  - name: selectors
    extends: fedcor/fashion-mnist-2spc
    dataset: &few {name: fashion-mnist-sample, max_train: 400, max_test: 100}
    clients: 10
    rounds: 4
    seeds: [1]
    method_settings:
      fedcor: {warmup_rounds: 2, refit_every: 2}
      fedcor-2023: {warmup_rounds: 2, refit_every: 2}
    methods:
      - fedcor
      - {method: gaussian-check, cohorts: 20}
      - {method: fedcor, sweep: {anneal: [0.5, 0.9]}}
      - {method: fedcor, sweep: {refit_every: [1, never]}}
      - {method: central, clients: 1, clients_per_round: 1}

  - name: semi
    extends: cbafed/fashion-mnist
    dataset: *few
    model: small-cnn
    warmup_epochs: 6
    local_epochs: 1
    rounds: 2
    seeds: [1]
    methods:
      - cbafed
      - {method: cbafed, selector: powd, optimiser: scaffold, clients_per_round: 3}
      - {method: pseudo-label, labelling: per-batch, unlabelled_epochs: 2, threshold: 0.2}
      - {method: cbafed, sweep: {base_threshold: [0.5, 0.7]}}
      - {method: flexmatch, threshold: 0.2}
      - {method: fixmatch, labels: {at: server, per_class: 4}, labelled_clients: null}
      - {method: sage, labels: {at: every-client, per_class: 4}, labelled_clients: null}
