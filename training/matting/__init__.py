"""Calibrates the matting network for 8-bit inference."""
