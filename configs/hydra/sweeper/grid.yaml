# Like Hydra's basic sweeper, but checks every setting first and names each run's directory.
_target_: hydra_plugins.invrep_stacks.Sweeper
params: null
