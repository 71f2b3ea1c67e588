"""Simulate, train, export, evaluate, explain and benchmark."""

import edgepad  # noqa: F401  Switches onnxruntime's telemetry off before any tool imports it.
