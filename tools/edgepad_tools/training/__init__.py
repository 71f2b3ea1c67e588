"""Training of the locator and the classifier."""
