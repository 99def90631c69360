"""The default engine: it moves the portrait's own pixels."""
