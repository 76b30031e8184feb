"""The Hydra integration. Hydra imports its plugins often, so they import torch on first use."""
