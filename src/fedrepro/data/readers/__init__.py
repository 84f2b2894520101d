"""One module for each format. Each has a `READER`, as `catalog.Reader` describes it."""
