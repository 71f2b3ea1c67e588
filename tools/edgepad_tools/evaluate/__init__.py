"""ISO 30107-3 evaluation of models, score files and LivDet submissions."""
