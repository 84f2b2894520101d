# FedCor's later rivals, at their defaults, on part 1's partitions and seeds.
title: FedCor's later rivals
studies:
  - &rivals
    extends: fedcor/fashion-mnist-2spc
    methods:
      - clustered
      - divfl
      - oort
      - hics
      - {method: hics, label: "HiCS-FL, unscaled T", temperature: 2.5}    # as first planned
  - {<<: *rivals, extends: fedcor/fashion-mnist-1spc}
  - {<<: *rivals, extends: fedcor/fashion-mnist-dir}
