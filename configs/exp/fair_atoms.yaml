# @package _global_
# As fair_binary, with one value of X for each cell, so invariance needs randomization.
data:
  name: fair_atoms
  carrier: atoms
