# @package _global_
# Example 2.4: classify a digit, and remove its rotation, which is independent of it.
defaults:
  - override /data: digits

data:
  name: group_invariance
lambda: 2.0
