"""Remakes model_ckpts/faces from the makers' packages: `python -m training.faces`."""
