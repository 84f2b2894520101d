"""Has one module for each format, with a `READER` as `catalog.Reader` describes it.

`idx.py`, `cifar.py` and `svhn.py` share `whole_arrays.py`. `own.py` and `isic.py` build on
`image_files`, and `own_arrays.py` on `arrays`. May import those, and the modules of `data` itself.
"""
