"""Box sizes as the network sees them."""
