"""Prepares the audio, labels and augmentation that the lip models are trained on."""
