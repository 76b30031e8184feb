# @package _global_
# A year's progression of diabetes, and age. It needs no download.
defaults:
  - override /data: diabetes

lambda: 200.0  # in the labels' units, where Var(Y) is 35 times Var(A)
