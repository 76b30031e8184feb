_target_: invrep.data.Adult
name: adult
path: null            # the directory of adult.data and adult.test, or either file; null is OpenML
target: income
attribute: sex        # or race, or [sex, race]
drop: [fnlwgt]        # a survey weight
groups: false         # each row is one census record, even where two are equal
sees_attribute: true  # A is part of X: the encoder is g(X, A)
kind: null            # classification or regression: it sets the type of both labels
target_kind: null     # discrete or continuous; it overrides kind, and null infers it
attribute_kind: null
ramps: null           # extra features for each numeric column; null chooses by the row count
seed: 0               # the split
validation: 0.1       # fractions of the rows
test: 0.33            # adult.test replaces it, if path is a directory
