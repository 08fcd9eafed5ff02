"""What happens to a container between hiding and revealing."""
