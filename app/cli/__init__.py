"""The `talkface` command."""
