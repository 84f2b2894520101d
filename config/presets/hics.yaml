# The Fashion-MNIST comparison in HiCS-FL's Table 2. docs/combining.md gives the sources.

fashion-mnist:
  experiment: table-2
  dataset: fashion-mnist
  partition: dirichlet-parts
  concentrations: [0.001, 0.002, 0.005, 0.01, 0.2]
  clients: 50
  min_client_size: 240
  clients_per_round: 5
  averaging: equal
  model: hics-cnn
  image_size: 28
  mean: 0.5
  std: 0.5
  rounds: 200
  lr: 0.001
  local_epochs: 2
  batch_size: 64
  momentum: 0.9
  weight_decay: 0.0005
  target: 0.75
  seeds: [1, 2, 3, 4, 5]
  methods: [hics, powd, fedcor, clustered, random, divfl]
  method_settings:
    powd: {candidates: 50}
    fedcor: {anneal: 0.9}
    divfl: {gradients: fresh}
