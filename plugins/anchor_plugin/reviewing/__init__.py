"""What an edit did to a detector's anchors, and to their fit."""
