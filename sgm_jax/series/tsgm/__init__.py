"""TSGM (Lim et al. 2023)."""
