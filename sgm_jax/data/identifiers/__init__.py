"""Recognising cells that point at a person or a record."""
