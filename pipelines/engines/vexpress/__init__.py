"""Runs V-Express (Wang et al., 2024) from the authors' checkpoints."""
