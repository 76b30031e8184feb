# @package _global_
# Example 2.2, statistical parity: Y is 1 for 20% of a minority (A=0) and 55% of the majority.
data:
  name: fairness
  joint: [[240, 315], [60, 385]]
lambda: 10.0
