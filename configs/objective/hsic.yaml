defaults:
  - override /encoder@_global_.encoder: continuous

_target_: invrep.methods.HSIC
name: hsic
weight: 200.0
