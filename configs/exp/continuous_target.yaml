# @package _global_
# Y is a number, measured by explained variance. A is binary, and measured in bits.
data:
  name: continuous_target
  joint: [[0.25, 0.05], [0.15, 0.15], [0.10, 0.30]]
  target_values: [-1.0, 0.0, 2.0]
