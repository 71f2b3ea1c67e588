"""One file for each method; docs/methods.md lists where each departs from its source."""
