# Do the later selectors and the optimisers give what others have published?
studies:
  - extends: hics/fashion-mnist
  - extends: niid-bench/fashion-mnist
