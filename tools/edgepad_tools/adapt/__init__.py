"""Refits a model's head to one camera. Nothing here imports torch."""
