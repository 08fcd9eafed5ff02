"""Image files in and out, without torch. Whatever is read becomes upright and 8 bits deep."""
