"""The `anchor-plugin` command."""
