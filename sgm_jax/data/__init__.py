"""From files and data frames to arrays, and back."""
