"""Reads data that has one file for each image: a user's own images, and ISIC.

`reader.py` takes the data through these steps, in this order.

1. Find the files in a folder or a ZIP file: `containers.py`.
2. List the images, each with its label, site, group and side of the split, as a `Listing`:
   `class_folders.py` reads these from folders' names, and `tables/` from CSV files.
3. Ask about labels and files that could mean two things: `ambiguities.py` and `masks.py`.
4. Decode each image once (`pictures.py`), and note what it is like: `inspection.py`.
5. Find the images that are copies of each other: `copies.py`.
6. Ask about patients or the like that no setting names: `groups/`.
7. Divide the images into training, validation and test: `split.py`.

No step stops at a fault in the data. Each adds its problems and questions to one `Findings`, and
`survey.py` then either refuses the data with all of them, or returns a `Survey`. Planning sums
that up (`summing_up.py`), and the job that prepares the data resizes its images (`rendering.py`).

May import the modules of `data` itself.
"""
