"""From a float network to a model folder in int8."""
