"""Simulate, train, export, evaluate, explain and benchmark."""
