"""Trains the two networks of the lite engine."""
