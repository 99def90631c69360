"""Manages devices, inference sessions, child processes, model files and output files."""
