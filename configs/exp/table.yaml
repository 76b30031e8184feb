# @package _global_
# A user's data file: set data.path, data.target and data.attribute.
defaults:
  - override /data: table
