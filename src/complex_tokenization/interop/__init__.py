"""Other libraries' files. table.py lists the formats, and each has a module or a folder here."""
