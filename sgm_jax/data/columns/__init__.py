"""Column types. Each turns a pandas column into floats, with NaN for missing, and back."""
