"""Trains the mouth denoiser of the lite engine."""
