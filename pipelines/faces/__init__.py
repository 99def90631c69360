"""Finding, measuring and recognising faces."""
