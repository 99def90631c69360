"""Detects, measures and recognises faces."""
