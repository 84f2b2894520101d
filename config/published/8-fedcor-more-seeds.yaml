# Part 1's refit sweep and Gaussian check at more seeds.
note: >-
  Part 8's seeds were added after part 1's had been seen.
  The scale all-published judges all of them together.
studies:
  - extends: fedcor/fashion-mnist-refits
    seeds: [6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20]
  - extends: fedcor/fashion-mnist-gaussian
    seeds: [2, 3, 4, 5]
