"""Makes the files of model_ckpts/speakers."""
