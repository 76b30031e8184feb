_target_: invrep.data.Diabetes
name: diabetes
target: progression
attribute: age        # or sex
drop: []
groups: null          # copies of a row are inferred
sees_attribute: true  # A is part of X: the encoder is g(X, A)
kind: regression      # classification or regression: it sets the type of both labels
target_kind: null     # discrete or continuous; it overrides kind, and null infers it
attribute_kind: null
ramps: null           # extra features for each numeric column; null chooses by the row count
seed: 0               # the split
validation: 0.15      # fractions of the rows
test: 0.25
