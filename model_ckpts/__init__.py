"""The weights that ship with talkface."""
