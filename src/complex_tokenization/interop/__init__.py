"""Other libraries' files. formats.py lists the formats, and each has one or two modules here."""
