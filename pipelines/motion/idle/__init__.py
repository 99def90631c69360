"""Generates the motion of the head, eyes and brows that accompanies speech."""
