_target_: invrep.methods.Oracle
name: oracle
