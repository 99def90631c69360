"""Fits the maps of how speech shades the skin around the mouth."""
