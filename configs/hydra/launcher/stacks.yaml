# Trains compatible jobs as stacks, on this machine.
_target_: hydra_plugins.invrep_stacks.Launcher
workers: null  # processes; null is one for each core
cluster: null
options: {}
