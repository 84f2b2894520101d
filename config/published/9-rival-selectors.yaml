# FedCor's later rivals, untuned, on part 1's partitions and seeds.
title: FedCor's later rivals
note: DivFL and HiCS-FL are untuned here, which does not do them justice. Part 15 has them tuned.
studies:
  - &rivals
    extends: fedcor/fashion-mnist-2spc
    methods:
      - clustered
      - {method: divfl, label: DivFL, stochastic: false}
      - oort
      - {method: hics, label: HiCS-FL, temperature: 2.5}
  - {<<: *rivals, extends: fedcor/fashion-mnist-1spc}
  - {<<: *rivals, extends: fedcor/fashion-mnist-dir}
