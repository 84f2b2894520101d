"""Where data comes from, how it is read, and how it is dealt to clients."""
