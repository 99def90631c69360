"""The prediction protocol of Replicate's cog."""
