"""Rows given a context: the model that both fast recipes are made of.

`encoding` puts fields as the networks see them, `model` has the maths, `fitting` trains it, and `sampling` runs it
over any number of rows. docs/methods.md follows a row through them.
"""
