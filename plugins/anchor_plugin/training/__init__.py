"""What every trainer's hook or callback shares."""
