"""What makes a run NOT EVALUABLE: a small class watches for each fault, and `versions` lists them."""
