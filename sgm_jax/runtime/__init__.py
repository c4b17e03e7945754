"""Devices, compilation, random keys, batches and checked settings."""
