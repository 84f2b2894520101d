# The whole of both papers at their published settings, which are in presets/.
title: Both papers at their own settings
studies:
  - extends: fedcor/fashion-mnist-2spc
  - extends: fedcor/fashion-mnist-1spc
  - extends: fedcor/fashion-mnist-dir
  - extends: fedcor/cifar10-2spc
  - extends: fedcor/cifar10-1spc
  - extends: fedcor/cifar10-dir
  - extends: fedcor/fashion-mnist-refits
  - extends: fedcor/cifar10-refits
  - extends: fedcor/fashion-mnist-anneal
  - extends: fedcor/cifar10-anneal
  - extends: fedcor/fashion-mnist-gaussian
  - extends: fedcor/cifar10-gaussian
  - extends: fedcor/fashion-mnist-central
  - extends: fedcor/cifar10-central

  - extends: cbafed/svhn
  - extends: cbafed/cifar10
  - extends: cbafed/cifar100
  - extends: cbafed/fashion-mnist
  - extends: cbafed/isic2018
    dataset: {name: isic2018, split_by: image}    # as published, though lesions are on both sides
  - extends: cbafed/svhn-vit
  - extends: cbafed/cifar10-two-labelled
  - extends: cbafed/cifar10-ablation
  - extends: cbafed/cifar100-ablation
  - extends: cbafed/fashion-mnist-ablation
  - extends: cbafed/svhn-warmup
  - extends: cbafed/svhn-vit-warmup
  - extends: cbafed/svhn-strategies
  - extends: cbafed/fashion-mnist-sensitivity
