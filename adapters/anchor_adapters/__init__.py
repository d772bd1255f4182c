"""Frameworks' configs and label files, turned into the core's terms and back."""
