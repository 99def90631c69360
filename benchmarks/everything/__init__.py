"""Every feature through the command line, Python and HTTP, beside the time that its work needs."""
