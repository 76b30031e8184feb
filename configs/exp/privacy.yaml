# @package _global_
# Example 2.1: disclose whether a person has a condition (Y), and not which of six people it is (A).
data:
  name: privacy
  joint: [[9, 8, 6, 4, 2, 1], [1, 2, 4, 6, 8, 9]]
lambda: 5.0
