"""Loads and tracks the talking-head clips that several models learn from."""
