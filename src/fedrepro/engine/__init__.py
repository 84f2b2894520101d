"""The round loop and what all methods share."""
