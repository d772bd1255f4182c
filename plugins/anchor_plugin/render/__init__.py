"""Results in words and pictures. `sentences` words each value once, for every medium."""
