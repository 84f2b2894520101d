# Do the later selectors and the optimisers give what others have published?
title: The checks against others' tables
studies:
  - extends: hics/fashion-mnist
  - extends: niid-bench/fashion-mnist
