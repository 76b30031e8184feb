_target_: invrep.methods.Plugin
name: plugin
states: null  # bins of the scores; null suits the number of rows
trees: 500    # at most: boosting stops when the held-out folds stop improving
folds: 5     # of a data set
rows: 50000   # drawn from a synthetic task; a data set gives all its training rows
