_target_: invrep.methods.Constant
name: constant
