_target_: invrep.methods.Leace
name: leace
