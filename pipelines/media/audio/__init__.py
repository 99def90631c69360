"""Decodes, mixes and resamples audio."""
