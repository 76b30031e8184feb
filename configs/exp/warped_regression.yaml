# @package _global_
# X is a nonlinear invertible map of a Gaussian, so the frontier stays attainable.
defaults:
  - override /data: gaussian

data:
  name: warped_regression
  warp: 2
