# FedCor's later rivals, at their defaults, on part 1's partitions and seeds.
title: FedCor's later rivals
studies:
  - &rivals
    extends: fedcor/fashion-mnist-2spc
    methods: [clustered, divfl, oort, hics]
  - {<<: *rivals, extends: fedcor/fashion-mnist-1spc}
  - {<<: *rivals, extends: fedcor/fashion-mnist-dir}
