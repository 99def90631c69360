"""Separates people from their background, in pictures and in video."""
