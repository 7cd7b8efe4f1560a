"""Shapes, axes and layouts in plain Python. Nothing here imports an array library."""
