"""Scripts that make every file in model_ckpts/."""
