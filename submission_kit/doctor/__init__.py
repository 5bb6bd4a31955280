"""What this machine has, and whether its GPU computes what its CPU does."""
