"""Makes the table of Kokoro's voices that talkface bundles."""
