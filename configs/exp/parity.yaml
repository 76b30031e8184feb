# @package _global_
# Each label is the parity of two coordinates, among nuisance dimensions.
data:
  name: parity
  carrier: parity
