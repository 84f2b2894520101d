"""Who trains: one file a selector."""
