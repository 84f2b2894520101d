# Where this project chose for itself, because the paper and its code are silent or disagree.
fedcor:
  Targets: >-
    The target accuracies are ours and could not be checked against the paper, whose results table
    was not available. Only the abstract's speed-ups and the central accuracies are quoted.
  Sources: >-
    Models, rates, schedules and the three rivals follow the authors' code. The default FedCor is
    the paper's form, not the authors' 2023 revision.
  Counting rounds: >-
    Rounds count from 1, so the warm-up is one round shorter than in the authors' code, and an older
    sample is discounted by its true age.
  Pow-d: It draws twice as many candidates as it keeps. That makes 20 on 1SPC; the code has 10.
  Sweeps: The grids of Δt and β are ours. A model that is never refitted never resets its annealing.
  Central training: >-
    No schedule is published. Fashion-MNIST's rate was chosen on a validation split, and CIFAR-10's
    schedule is untuned.
  Toy case: Its three clients are our own.

cbafed:
  Sources: >-
    The supplement was not available. The released code stops with an error, covers SVHN only and
    holds no rival, so there is no running original to compare with.
  Last round: >-
    The paper gives no spread and does not say whether it reports the last round or the best.
    Verdicts use the last.
  Labelled client: >-
    Of the clients with the most classes, it is the one nearest the mean size. A partition is
    redrawn only a bounded number of times.
  Figure 4: Its published values are read off the paper's plot.
  Tail cut-off: The default is the code's 0.03. The paper's Figure 4 implies 0.007 for ten classes.
  Two labelled clients: >-
    Their warm-up is 46 rounds of 11 epochs, and the server's first anchor is the model after round 1.
  No connection in rivals: >-
    The semi-supervised rivals, Figure 3 and the first three rows of Table 4 use no residual
    connection, in the warm-up or after it.
  Upper bound: >-
    It starts from random weights and trains 1 local epoch a round at the labelled rate, for as many
    rounds as the others.
  Fixed threshold: >-
    Fed-Consist, Fed-Consist+, Figure 3 and Table 4's first row keep labels above 0.9. The last two
    weight clients by images kept, and Fed-Consist+ by size.
  Fed-Consist: >-
    The local model labels one view and trains on another. Images that are not kept are masked in
    the loss, but batch normalisation sees them. A batch that keeps nothing is skipped.
    Labelled and unlabelled clients each share their half of the weight by size.
  FedIRM: >-
    The unsupervised weight is 1, since its authors' 15 goes with Adam. Labelled clients use plain
    cross-entropy. Unlabelled ones match last round's relation matrix on the classes in both.
  Teachers: In FedIRM and RSCFed they run in evaluation mode and average batch-norm statistics too.
  ViT-Tiny: >-
    The authors' code never builds it. Ours has ImageNet weights, a 224 crop from 256, rates of 0.003 and
    0.002, and 101 warm-up epochs and rounds.
  ISIC 2018: >-
    The split is a seeded 80/20, by lesion. Only the study in the scale paper is split by image, as
    published, so that a lesion can be on both sides.
  small-cnn: This model is ours, for CPUs. A result with it is never the paper's claim.
