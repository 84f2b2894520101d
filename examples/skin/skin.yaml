# Skin lesions from HAM10000 (ISIC 2018), by the ViDIR Group, Medical University of Vienna: CC BY-NC 4.0.
# The data names no hospitals, so the way that a diagnosis was confirmed stands in for a site.
title: Does a proximal term help four unlike sites?

studies:
  - name: skin
    extends: fedcor/cifar10-2spc
    dataset:
      images: isic/ISIC2018_Task3_Training_Input
      table: isic/HAM10000_metadata.csv
      columns: {file: image_id, label: dx, group: lesion_id, site: dx_type}
      missing_images: skip                  # so that a part of the images will do
    model: small-cnn
    clients_per_round: null                 # every site trains in each round
    averaging: by-size
    holdout: 0
    local_epochs: 1
    lr: 0.05
    rounds: 20
    target: null
    seeds: [1, 2, 3]

    baseline: FedAvg
    metric: balanced_accuracy               # two thirds of the images are moles
    validation: 0.15
    methods:
      - {method: random, label: FedAvg}
      - {method: random, label: FedAvgM, optimiser: fedavgm, sweep: {optimiser.server_lr: [0.3, 1]}}
      - {method: random, label: Ours, optimiser: "proximal.py:Proximal", sweep: {optimiser.mu: [0.01, 0.1]}}
