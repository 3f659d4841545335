"""What only Windows needs. The modules one folder up choose it, so that their callers have no branches."""
