_target_: invrep.methods.Rank
name: rank
bins: 16
trees: 500   # at most: boosting stops when the held-out folds stop improving
folds: 5    # of a data set
rows: 50000  # drawn from a synthetic task; a data set gives all its training rows
