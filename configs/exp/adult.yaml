# @package _global_
# Income and sex in the 1994 US Census, from OpenML or data.path.
defaults:
  - override /data: adult
