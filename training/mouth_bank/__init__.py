"""Builds the bank of real mouth interiors."""
