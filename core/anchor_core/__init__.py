"""Anchor geometry and fitting. NumPy only: no files, no framework, no printing.

Sizes are (width, height) in network-input pixels, and levels ascend by stride.
"""
