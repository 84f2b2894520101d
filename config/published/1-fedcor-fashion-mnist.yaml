# FedCor on Fashion-MNIST, at the paper's settings.
studies:
  - extends: fedcor/fashion-mnist-2spc
  - extends: fedcor/fashion-mnist-1spc
  - extends: fedcor/fashion-mnist-dir
  - extends: fedcor/fashion-mnist-refits
  - extends: fedcor/fashion-mnist-anneal
  - extends: fedcor/fashion-mnist-gaussian
  - extends: fedcor/fashion-mnist-central
