"""What the campaigns and papers do to a text before they score it."""
