# Is FedCor still first when its rivals are tuned too? Part 13 chose the presets' values.
title: FedCor's later rivals, tuned
note: >-
  HiCS-FL and DivFL were tuned on a validation split, at other seeds.
  That was planned after both had been seen to do badly at their defaults.
studies:
  - name: tuned-2spc
    extends: fedcor/fashion-mnist-2spc
    methods:
      - fedcor
      - &divfl {method: divfl, label: "DivFL, stochastic=True"}
      - &hics {method: hics, label: "HiCS-FL, temperature=0.025"}
  - {name: tuned-1spc, extends: fedcor/fashion-mnist-1spc, methods: [fedcor, divfl, *hics]}
  - {name: tuned-dir, extends: fedcor/fashion-mnist-dir, methods: [fedcor, *divfl, hics]}
