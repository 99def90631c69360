"""Defines V-Express's networks, and reads their weights."""
