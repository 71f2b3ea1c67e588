"""Published methods, re-implemented, trained on the same frames and ranked."""
