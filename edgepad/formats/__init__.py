"""The forms in which frames are stored. Everything that reads a file reads it through these."""
