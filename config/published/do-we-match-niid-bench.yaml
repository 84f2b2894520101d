title: Do our optimisers give what NIID-Bench published?
studies:
  - extends: niid-bench/fashion-mnist
