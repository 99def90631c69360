"""Receives and validates the files and options of a request."""
