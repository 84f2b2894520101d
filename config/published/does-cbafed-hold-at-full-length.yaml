# The published runs were trained on one NVIDIA H100, by the release 40cc510 with a draft of the
# replayed step, so their commit reads 40cc510+replay. A script that is not part of fedrepro ran them
# side by side, so their seconds are those of a shared card. The plain release gave the same numbers
# on that card, for seed 1's first 7 epochs and CBAFed's first round. Nothing was tuned, and no run
# was left out.
title: Does CBAFed hold at the paper's settings, in bfloat16 on a GPU?
studies:
  - name: cbafed-fashion-mnist-bfloat16
    extends: cbafed/fashion-mnist
    precision: bfloat16
    methods: [fedavg-lower, fedavg-residual, cbafed]
