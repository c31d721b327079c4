"""What every room uses: argument checks, extras, progress, atomic files, records and token strings."""
