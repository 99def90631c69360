"""Decodes, measures, mixes, stretches and resamples audio."""
