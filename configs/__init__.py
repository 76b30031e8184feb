"""Hydra configuration, installed as `invrep.configs`."""
