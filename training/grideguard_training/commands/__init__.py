"""One module a command, each with `configure(parser)` and `run(args)`. Only `run` imports torch."""
