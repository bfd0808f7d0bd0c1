"""`verify -- PROGRAM`: runs a user's program on real releases, and compares what it delivered."""
