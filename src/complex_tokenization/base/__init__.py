"""What every room uses: the native core, argument checks, errors, atomic files, batches, passages and the like."""
