"""Defines the networks of the lip models and of their teacher."""
