"""Label readers that every framework shares. They never write to a dataset or run anything from it."""
