"""The options that users can set, with one module for each group."""
