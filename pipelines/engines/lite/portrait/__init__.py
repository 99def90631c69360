"""Animates a photo by warping its head, eyes and shoulders."""
