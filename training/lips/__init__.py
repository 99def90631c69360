"""Trains the offline and streaming lip models."""
