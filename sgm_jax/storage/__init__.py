"""Everything that touches the disk: atomic writes, array folders and the model format."""
