"""Renders a presentation as segments, which are cached one by one and then joined."""
