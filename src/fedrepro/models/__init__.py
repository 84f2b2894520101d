"""Each file here builds one architecture, from an image's shape and the number of classes.

May import only the package's top-level helpers, such as `errors`.
"""
