"""Engine presets and the model registry."""
