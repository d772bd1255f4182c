"""Darknet: `.cfg` networks and `.data` datasets, for the pjreddie, AlexeyAB and Hank.ai forks."""
