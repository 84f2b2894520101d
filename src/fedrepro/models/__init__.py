"""The architectures, one file each.

May import only the package's top-level helpers, such as `errors`.
"""
