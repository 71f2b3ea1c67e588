"""Subcommands of `edgepad`, each with `configure(parser)` and `run(args)`."""
