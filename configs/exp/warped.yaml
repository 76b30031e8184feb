# @package _global_
# X goes through a random invertible nonlinear map.
data:
  name: warped
  warp: 2
