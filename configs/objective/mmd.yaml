defaults:
  - override /encoder@_global_.encoder: continuous

_target_: invrep.methods.MMD
name: mmd
weight: 100.0
