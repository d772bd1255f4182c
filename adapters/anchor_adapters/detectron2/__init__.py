"""Detectron2: YAML configs, LazyConfig files, and either as an object in a script."""
