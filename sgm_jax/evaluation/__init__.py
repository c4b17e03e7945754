"""Evaluation: how close synthetic data is to real data, and whether it copies it."""
