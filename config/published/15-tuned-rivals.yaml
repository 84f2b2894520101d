# Is FedCor still first when its rivals are tuned too? Part 13 chose these values.
title: FedCor's later rivals, tuned
note: >-
  HiCS-FL and DivFL were tuned on a validation split, at other seeds.
  That was planned after both had been seen to do badly at their defaults.
studies:
  - name: tuned-2spc
    extends: fedcor/fashion-mnist-2spc
    methods: [fedcor, {method: divfl, stochastic: true}, {method: hics, temperature: 0.025}]
  - name: tuned-1spc
    extends: fedcor/fashion-mnist-1spc
    methods: [fedcor, divfl, {method: hics, temperature: 0.025}]
  - name: tuned-dir
    extends: fedcor/fashion-mnist-dir
    methods: [fedcor, {method: divfl, stochastic: true}, hics]
