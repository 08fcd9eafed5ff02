"""What a run writes and shows of each step. Only the first process has loggers."""
