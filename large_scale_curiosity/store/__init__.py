"""What a run keeps on disk, and the checkpoints of other programs."""
