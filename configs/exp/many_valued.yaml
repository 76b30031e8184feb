# @package _global_
# Three values of Y and of A.
data:
  name: many_valued
  joint: [[0.20, 0.05, 0.05], [0.05, 0.25, 0.05], [0.02, 0.08, 0.25]]
