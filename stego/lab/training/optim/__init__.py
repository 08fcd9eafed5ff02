"""How weights change: optimizers, learning-rate schedules and the moving average."""
