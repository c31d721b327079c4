def print_table(rows: list[list[str]], left: int, stderr: bool = False) -> None:
    """The first row is the header. Columns after the first `left` hold numbers. No cell is ever cut."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for index, title in enumerate(rows[0]):
        if index < left:
            table.add_column(Text(title), justify="left")
        else:
            stacked = title.replace(" / ", "/ ").replace(" ", "\n")
            table.add_column(Text(stacked), justify="right")
    for row in rows[1:]:
        table.add_row(*map(Text, row))
    Console(width=100_000, stderr=stderr).print(table)
