_target_: invrep.data.FileTable
name: table
path: null            # CSV, Parquet or another format in docs/files.md
target: null          # the column of Y
attribute: null       # the column of A, or a list of columns to cross
drop: []              # columns to exclude from X
sees_attribute: true  # A is part of X: the encoder is g(X, A)
groups: null          # the column that identifies each row's person; null infers copies, false
                      # takes every row as independent
kind: null            # classification or regression: it sets the type of both labels
target_kind: null     # discrete or continuous; it overrides kind, and null infers it
attribute_kind: null
ramps: null           # extra features for each numeric column; null chooses by the row count
seed: 0               # the split
validation: 0.15      # fractions of the rows
test: 0.25
test_path: null       # a file of test rows, instead of that fraction

# How the file was saved: see docs/files.md.
sep: null
skip_rows: 0
names: null
decimal: "."
thousands: null
encoding: utf-8-sig
missing: []
text: []
label_case: null
drop_unlabelled: false
