_target_: invrep.data.CellTask
name: cells
seed: 0                          # of the problem itself: its rotation and warp
joint: [[0.4, 0.1], [0.1, 0.4]]  # rows Y, columns A; probabilities or counts
carrier: bins                    # the embedding of the labels in X: bins, rings, parity or atoms
dim: 8                           # increased if the embedding needs more
warp: 0                          # nonlinear invertible layers after the rotation
noise: 0.0                       # the probability that Y is replaced by another class
attribute_noise: 0.0             # the same for A
target_values: null              # a number for each class of Y, which makes Y continuous
attribute_values: null           # the same for A
