"""A series' time: its axis, its grid, and its rows in order."""
