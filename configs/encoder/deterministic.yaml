_target_: invrep.methods.Deterministic
name: deterministic
hidden: null  # layer widths; null is [32, 32], or a linear code where X is Gaussian
activation: sin
states: null  # classification: states for each (Y, A) cell; null is 1, or 8 for a data set
columns: 1    # regression: the width of the code
