"""Decodes, encodes and marks video."""
