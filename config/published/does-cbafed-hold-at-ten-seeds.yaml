# It has the paper's warm-up and 51 of its 501 rounds, and is meant for a GPU.
title: Does CBAFed hold with the paper's model, at ten seeds?
note: Its 51 rounds were chosen after three runs of full length had been seen to peak early.
studies:
  - name: cbafed-fashion-mnist-51-rounds
    extends: cbafed/fashion-mnist
    precision: bfloat16
    rounds: 51
    seeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
    methods: [fedavg-lower, fedavg-residual, fed-consist-fixed, cbafed]
