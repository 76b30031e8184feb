_target_: invrep.data.GaussianTask
name: gaussian
seed: 0               # of the problem itself: its covariance and warp
rho: 0.6              # the correlation of E[Y|X] and E[A|X]
var_y: 1.0
var_a: 1.0
dim: 8
warp: 0               # nonlinear invertible layers after the rotation
noise: 0.0            # the fraction of Var(Y) that X cannot explain
attribute_noise: 0.0  # the same for Var(A)
