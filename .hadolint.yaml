ignored:
  - DL3008 # Debian's mirrors drop old versions, so a pinned package stops installing
