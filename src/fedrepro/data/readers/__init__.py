"""One module for each format, with a `READER` as `catalog.Reader` describes it.

May import `image_files` and the modules of `data` itself.
"""
