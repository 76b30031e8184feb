defaults:
  - override /encoder@_global_.encoder: continuous

_target_: ???  # your penalty(z, y, a); keys other than name and weight are its arguments
name: null     # for figures; null is the function's name
weight: 1.0
