"""The `shapewise` command: arguments and exit codes."""
