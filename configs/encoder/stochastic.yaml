_target_: invrep.methods.Stochastic
name: stochastic
hidden: null  # layer widths; null is [32, 32], or a linear map where X is Gaussian
activation: sin
symbols: null  # end_to_end: the size of the alphabet; null suits the labels
levels: null  # two_stage: levels of confidence in Y; null is 1, or more for a data set
columns: 1    # regression: the width of Z
noise: null   # regression: its standard deviation, on a vector of variance 1; null learns it
