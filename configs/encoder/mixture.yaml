_target_: invrep.methods.Mixture
name: mixture
hidden: null  # layer widths; null is [32, 32], or a linear map where X is Gaussian
activation: sin
symbols: null  # end_to_end: the size of the alphabet; null suits the labels
levels: null  # two_stage: levels of confidence in Y; null is 1, or more for a data set
columns: 1    # regression: the width of Z
components: null  # null is as many as a hidden selector of symbols needs, and otherwise 2
weights: null     # null learns them
reveal: null      # put the selector into Z; null is off in classification, on in regression
