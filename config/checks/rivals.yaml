# All eight selectors, and both papers joined, on the whole of Fashion-MNIST. See docs/combining.md.
studies:
  - name: selectors
    extends: fedcor/fashion-mnist-2spc
    seeds: [1]
    methods: [fedcor, powd, afl, random, clustered, divfl, oort, hics]

  - name: joined
    extends: cbafed/fashion-mnist
    model: small-cnn
    clients: 50
    labelled_clients: 5
    clients_per_round: 10
    warmup_epochs: 33
    rounds: 21
    seeds: [1]
    methods: [cbafed, {method: cbafed, selector: fedcor}]
