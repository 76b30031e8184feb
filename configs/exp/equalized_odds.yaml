# @package _global_
# Leakage is I(A;Z|Y). Y is flipped with probability 0.1, since without noise Z=Y would leak nothing.
conditional: true
data:
  name: equalized_odds
  noise: 0.1
