# Which method should someone with few labels use, and when does CBAFed stop helping?
title: Few labels, in three scenarios
studies:
  - {name: labelled-clients, extends: few-labels/labelled-clients, baseline: fedavg-lower}
  - name: every-client
    extends: few-labels/every-client
    baseline: fedavg-lower
    note: Its warm-up was changed after seed 1 had been seen. The study long-warm-up-rounds has the planned one.
  - name: long-warm-up-rounds
    extends: few-labels/every-client
    warmup_round_epochs: 11
    methods:
      - fedavg-residual
      - cbafed
      - {method: cbafed, label: "CBAFed, strong view", strong_view: true}
      - flexmatch
  - {name: server, extends: few-labels/server, baseline: fedavg-lower}

  - &short
    name: very-few
    extends: cbafed/fashion-mnist-very-few
    model: small-cnn
    warmup_epochs: 66
    rounds: 6
    seeds: [1, 2, 3, 4, 5]
  - {<<: *short, name: flexmatch, extends: cbafed/fashion-mnist-flexmatch}
