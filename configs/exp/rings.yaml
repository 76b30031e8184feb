# @package _global_
# Each label is the number of a ring, among nuisance dimensions.
data:
  name: rings
  carrier: rings
