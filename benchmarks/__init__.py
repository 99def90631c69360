"""Measurements of quality, speed and memory."""
