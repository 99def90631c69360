"""Synthesises speech from text."""
