"""One module for each rule: what a detector's training does with a box."""
