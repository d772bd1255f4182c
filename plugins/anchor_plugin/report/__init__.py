"""The HTML report and the plot. They need the `report` extra, which is imported late."""
