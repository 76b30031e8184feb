# @package _global_
# The posterior of Y varies smoothly with X, and differs between two groups.
defaults:
  - override /data: logistic

data:
  name: smooth
