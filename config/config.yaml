# yaml-language-server: $schema=fedrepro.schema.json
#
#   fedrepro plan THIS-FILE    what would run, and for about how long
#   fedrepro run THIS-FILE     run it, into results/ under the current folder
#
# Paths are relative to this file. The schema beside it lists every setting.

title: Does FedCor beat random selection?
# data_dir: ~/datasets                    # searched before anything is downloaded
# reuse: [../colleague/results]           # runs that are there are taken, and not trained

studies:
  - name: selectors
    extends: fedcor/fashion-mnist-2spc    # the paper's settings, for whatever is not set here
    dataset: fashion-mnist-sample         # bundled; for the whole data set, delete this line
    clients: 20                           # and this one
    rounds: 100
    seeds: [1, 2, 3]
    baseline: random                      # the others are compared with it, seed by seed
    metric: mean_accuracy                 # or accuracy, auc, rounds_to_target and others
    # validation: 0.1                     # a sweep's best value is chosen on this
    methods:
      - random
      - fedcor
      # - {method: fedcor, sweep: {anneal: [0.5, 0.9]}}
      # - my_selector.py:HighestLoss

  # - name: my-images
  #   extends: cbafed/cifar10
  #   dataset: {images: scans/, table: labels.csv}    # or {images: folder-of-class-folders/}
  #   image_size: 32
  #   model: small-cnn
  #   warmup_epochs: 51
  #   rounds: 21
  #   seeds: [1]
  #   methods: [fedavg-lower, cbafed]
