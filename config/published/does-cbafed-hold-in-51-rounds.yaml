title: Does CBAFed hold after the paper's warm-up and 51 rounds, on a CPU?
studies:
  - {name: first-rounds, extends: cbafed/fashion-mnist, seeds: [1], rounds: 51, methods: [fedavg-lower, cbafed]}
