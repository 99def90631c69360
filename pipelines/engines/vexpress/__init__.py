"""V-Express (Wang et al., 2024), for the authors' checkpoints."""
