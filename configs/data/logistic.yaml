# X determines a group G and a standard normal T. P(Y=1|X) = sigmoid(intercepts[G] + slopes[G]·T).
_target_: invrep.data.LogisticTask
name: logistic
seed: 0                    # of the problem itself: its rotation and warp
group_weights: [0.4, 0.6]  # the distribution of G; probabilities or counts
intercepts: [-1.5, 1.0]
slopes: [2.0, 2.5]
residual_std: null         # if it is set, Y is the score plus Gaussian noise of this size
attribute_noise: 0.0       # the probability that A is another group than G
attribute_values: null     # a number for each group, which makes A continuous
dim: 8
warp: 0                    # nonlinear invertible layers after the rotation
