"""Reads, writes and manipulates still pictures."""
