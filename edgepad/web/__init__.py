"""The one HTTP server, for the daemon's API and for cameras that push their frames."""
