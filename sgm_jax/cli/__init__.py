"""The command line: arguments, progress and error messages."""
