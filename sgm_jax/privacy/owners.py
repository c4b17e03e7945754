"""Counting by owners."""

MIN_SUPPORT = 5
