# @package _global_
# A 2×2 joint distribution, embedded in a rotated continuous X.
data:
  name: fair_binary
