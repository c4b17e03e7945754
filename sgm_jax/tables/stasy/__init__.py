"""STaSy (Kim et al. 2023)."""
