"""Describes what a face does over time, and generates that motion from speech or from a driving video."""
