"""torchvision's detectors, which have no config file: the built model is the config."""
