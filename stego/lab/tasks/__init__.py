"""What a kind of secret means to training and scoring: sampling, loss, metrics and display."""
