"""The public classes and functions, which hand the work to the rooms below."""
