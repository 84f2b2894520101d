# ./reproduce examples/examples.yaml
studies:
  - name: own-selector
    extends: fedcor/fashion-mnist-2spc
    dataset: fashion-mnist-sample
    clients: 50
    rounds: 40
    validation: 0.1
    seeds: [1]
    methods:
      - fedcor
      - {method: "stale_loss.py:StaleLoss", sweep: {bonus: [0.01, 0.1]}}
      - {method: random, optimiser: "proximal.py:Proximal"}

  - name: own-method-and-model
    extends: cbafed/fashion-mnist
    dataset: fashion-mnist-sample
    model: lenet.py:lenet
    warmup_epochs: 11
    rounds: 2
    seeds: [1]
    methods: [cbafed, "top_share.py:TopShare"]

  - name: own-rounds
    extends: fedcor/fashion-mnist-2spc
    dataset: fashion-mnist-sample
    model: small-cnn
    clients: 20
    rounds: 5
    seeds: [1]
    methods: [random, "moon.py:MOON", "fedper.py:FedPer", "fedbn.py:FedBN", "fedsam.py:FedSAM"]
