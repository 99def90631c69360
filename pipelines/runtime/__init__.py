"""Devices, inference sessions and model files."""
