"""`edgepad serve`: drives the cameras, answers HTTP, and feeds the outputs."""
