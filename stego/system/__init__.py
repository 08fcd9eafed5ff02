"""Living on a machine: its files, terminal and cores, and what is installed."""
