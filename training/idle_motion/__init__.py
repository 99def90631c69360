"""Builds the library of real head and eye motion."""
