"""Ways out for the daemon's verdicts. Each has its own thread, so none can stall another."""
