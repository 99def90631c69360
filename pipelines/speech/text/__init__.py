"""Turns a script into the sentences and words that a voice says."""
