# @package _global_
# Y is flipped with probability 0.1. The frontier is the exact one of this noisy X.
data:
  name: noisy
  noise: 0.1
