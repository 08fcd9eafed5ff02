"""Video files, through PyAV. Only paths.py and exposure.py can be imported without that extra."""
