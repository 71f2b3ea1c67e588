"""The bundled model folder, `default/`, and its card."""
