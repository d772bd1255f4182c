"""The one search, and plain clustering."""
