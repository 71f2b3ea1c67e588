"""Turns other people's checkpoints and networks into model folders."""
