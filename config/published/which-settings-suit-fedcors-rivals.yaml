title: Which settings suit HiCS-FL and DivFL on FedCor's partitions?
studies:
  # These seeds serve nothing else.
  - &tuning
    name: tuning-2spc
    extends: fedcor/fashion-mnist-2spc
    validation: 0.1
    metric: mean_accuracy
    seeds: [101, 102, 103]
    methods:
      - {method: hics, label: Tuning HiCS-FL, sweep: {temperature: [2.5, 0.25, 0.025]}}
      - {method: divfl, label: Tuning DivFL, sweep: {stochastic: [false, true]}}
  - {<<: *tuning, name: tuning-1spc, extends: fedcor/fashion-mnist-1spc}
  - {<<: *tuning, name: tuning-dir, extends: fedcor/fashion-mnist-dir}

  - &untuned
    name: untuned-2spc
    extends: fedcor/fashion-mnist-2spc
    note: These are the defaults that tuning passed over.
    methods:
      - &divfl {method: divfl, label: "DivFL, untuned", stochastic: false}
      - &hics {method: hics, label: "HiCS-FL, untuned", temperature: 2.5}
  - {<<: *untuned, name: untuned-1spc, extends: fedcor/fashion-mnist-1spc, methods: [*hics]}
  - {<<: *untuned, name: untuned-dir, extends: fedcor/fashion-mnist-dir, methods: [*divfl]}
