"""Loading the weights of a patched torchvision model. This imports torch."""

from anchor_plugin.torchvision.restoring import restore as restore
