# @package _global_
# Example 2.5: X takes eight values, A is X itself, and Y is its parity.
defaults:
  - override /encoder: stochastic  # on a finite X, only a random encoder keeps part of a bit

data:
  name: information_bottleneck
  joint: [[1, 0, 1, 0, 1, 0, 1, 0], [0, 1, 0, 1, 0, 1, 0, 1]]
  carrier: atoms
lambda: 0.5  # utility never exceeds leakage, so from 1 upwards a constant is optimal
