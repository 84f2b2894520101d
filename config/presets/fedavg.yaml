# Plain starting points for studies of your own. They stand for no paper, and were not tuned.

iid:
  experiment: plain
  dataset: fashion-mnist
  partition: iid
  clients: 10
  model: small-cnn
  image_size: 32
  rounds: 50
  lr: 0.05
  local_epochs: 1
  batch_size: 32
  seeds: [1, 2, 3, 4, 5]
  methods: [fedavg]
  baseline: FedAvg

dirichlet:
  extends: iid
  partition: dirichlet-classes
  concentration: 0.5
