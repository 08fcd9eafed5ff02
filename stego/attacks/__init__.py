"""What happens to a container between hiding and revealing, in Pillow and NumPy."""
