# @package _global_
# Y and A are linear in a Gaussian X with a general covariance.
defaults:
  - override /data: gaussian

data:
  name: fair_regression
