_target_: invrep.methods.Identity
name: identity
