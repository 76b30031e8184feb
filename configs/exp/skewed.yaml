# @package _global_
# A 2×2 joint distribution with a rare cell.
data:
  name: skewed
  joint: [[0.08, 0.17], [0.72, 0.03]]
