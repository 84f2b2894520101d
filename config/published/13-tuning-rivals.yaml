# Which settings suit HiCS-FL and DivFL on FedCor's partitions? These seeds serve nothing else.
title: Tuning FedCor's later rivals
studies:
  - &tuning
    name: tuning-2spc
    extends: fedcor/fashion-mnist-2spc
    validation: 0.1
    metric: mean_accuracy
    seeds: [101, 102, 103]
    methods:
      - {method: hics, sweep: {temperature: [2.5, 0.25, 0.025]}}
      - {method: divfl, sweep: {stochastic: [false, true]}}
  - {<<: *tuning, name: tuning-1spc, extends: fedcor/fashion-mnist-1spc}
  - {<<: *tuning, name: tuning-dir, extends: fedcor/fashion-mnist-dir}
