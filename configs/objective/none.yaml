_target_: invrep.methods.NoAdversary
name: none
