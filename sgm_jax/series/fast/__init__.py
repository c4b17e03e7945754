"""The default recipe for series: the row model, with the rows so far as its context."""
