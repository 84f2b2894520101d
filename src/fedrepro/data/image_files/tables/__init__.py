"""Lists the images that CSV tables name.

`from_table.py` takes the tables through these steps, in this order.

1. Parse each file: `csv_table.py`.
2. Find its column of images, and the file that each cell means: `file_column.py`.
3. Add the columns of later tables to the first: `joining.py`.
4. Decide what each column is for: `roles.py`, with `label_columns.py`.
5. Make an entry of each row: `rows.py`, with `one_hot.py` where each class has a column.

Where the table gives no split, `hidden_split.py` asks about columns and folders that look like one.
"""
