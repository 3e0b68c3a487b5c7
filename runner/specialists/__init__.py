"""What a plan of specialists and generalists needs before its run."""
