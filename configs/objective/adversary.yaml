_target_: invrep.methods.Adversary
name: adversary
hidden: null  # layer widths; null is a table for symbols, and encoder.heads for a vector
lr: null      # null is a multiple of train.lr
steps: 1      # for each step of the encoder
