"""Times every feature through the command line, Python and HTTP, beside a baseline of bare codecs and
networks.
"""
