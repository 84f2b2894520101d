# Chooses the rate of central training on a validation split. docs/fedcor.md has the outcome.
studies:
  - extends: fedcor/fashion-mnist-central
    validation: 0.1
    seeds: [1]
    methods: [{method: central, sweep: {lr: [0.01, 0.02, 0.05]}}]
