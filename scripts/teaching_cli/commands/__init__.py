"""One file a command. Each imports the library inside its function, so that `--help` answers at once."""
