"""The ways in: command line, HTTP service, job queue and web page."""
