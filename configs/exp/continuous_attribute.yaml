# @package _global_
# Y is binary, and measured in bits. A is a number, measured by explained variance.
data:
  name: continuous_attribute
  joint: [[0.25, 0.15, 0.10], [0.05, 0.15, 0.30]]
  attribute_values: [-1.0, 0.0, 2.0]
