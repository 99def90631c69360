"""Runs work that may crash or hang in supervised child processes."""
