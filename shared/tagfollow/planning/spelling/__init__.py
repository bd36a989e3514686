"""The policy's `[keys]`, `[values]` and `[rename]`: respelling desired tags, and moving values to the right key."""
