# One report over results/published:
#
#   fedrepro report all-published --reuse results/published
#
# Each folder there comes from the file of its name in published/.
title: Do FedCor and CBAFed hold?

studies_of:
  - published/does-fedcor-hold-on-fashion-mnist.yaml
  - published/which-settings-suit-fedcors-rivals.yaml
  - published/does-fedcor-hold-on-cifar10.yaml
  - published/does-cbafed-hold-at-full-length.yaml
  - published/does-cbafed-hold-with-a-small-model.yaml
  - published/does-cbafed-hold-with-resnet18.yaml
  - published/does-fedcor-combine.yaml
  - published/do-we-match-niid-bench.yaml
  - published/how-long-to-warm-up.yaml
  - published/does-anything-beat-the-labels-alone.yaml
  - published/when-does-cbafed-stop-helping.yaml
  - published/does-cbafed-depend-on-its-settings.yaml

# A file moves up when all of it has run, so that its seeds are judged only once.
overview_of:
  - published/does-fedcor-hold-on-cifar10-at-full-length.yaml
  - published/do-we-match-hics-fl.yaml
  - published/does-cbafed-hold-at-ten-seeds.yaml
  - paper.yaml
