title: How long must the plain warm-up of each scenario train?
studies:
  # The rule, fixed before the runs: average the validation accuracy over each 50 epochs.
  # The warm-up ends with the first such stretch that is within half a point of the best.
  # This seed serves nothing else.
  - &plateau
    name: plateau-labelled-clients
    extends: few-labels/labelled-clients
    note: This run chose the length of the preset's warm-up, on a validation split.
    validation: 0.1
    warmup_epochs: 600
    evaluate_every: 5
    seeds: [101]
    methods: [{method: fedavg-residual, label: Plain warm-up, local_connection: false}]
  - {<<: *plateau, name: plateau-every-client, extends: few-labels/every-client}
  - {<<: *plateau, name: plateau-server, extends: few-labels/server}
