_target_: invrep.methods.Continuous
name: continuous
hidden: [32, 32]
activation: sin
columns: null    # the width of Z; null is one less than the classes of Y, or 1
heads: [16, 16]  # layer widths of the predictor and the adversary
noise: null      # a standard deviation, on a vector of variance 1; null is 0.125, or more above λ=20
