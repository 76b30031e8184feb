# @package _global_
# Example 2.3: from the source (A=0) to the target (A=1), X moves and P(Y=1) rises from 0.3 to 0.7.
data:
  name: domain_adaptation
  joint: [[0.35, 0.15], [0.15, 0.35]]
  warp: 1
lambda: 10.0
