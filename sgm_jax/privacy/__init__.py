"""Whose rows are whose, and the rule that nothing is kept unless five owners share it."""
