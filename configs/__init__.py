"""The shipped experiments. In each file, every `Experiment` is a variant, and `plain` is the default."""
