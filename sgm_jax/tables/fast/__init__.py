"""The default recipe for tables: the row model, with no context."""
