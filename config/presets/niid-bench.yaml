# NIID-Bench's Fashion-MNIST set-up, as Flower ran it again. docs/combining.md gives the sources.

fashion-mnist:
  experiment: dirichlet
  dataset: fashion-mnist
  partition: dirichlet-classes
  concentration: 0.5
  clients: 10
  min_client_size: 10
  model: lenet
  image_size: 28
  mean: 0
  std: 1
  rounds: 50
  lr: 0.01
  local_epochs: 10
  batch_size: 64
  momentum: 0.9
  reset_momentum: true
  weight_decay: 0.00001
  seeds: [1, 2, 3]
  methods:
    - {method: random, label: FedAvg}
    - {method: random, label: FedProx, optimiser: fedprox}
    - {method: random, label: SCAFFOLD, optimiser: scaffold}
