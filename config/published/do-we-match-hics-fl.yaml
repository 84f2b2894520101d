title: Do the later selectors give what HiCS-FL's paper published?
studies:
  - extends: hics/fashion-mnist
