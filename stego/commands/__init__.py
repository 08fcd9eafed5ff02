"""One module per command: parse, call, print.

Each imports torch only once it runs, so that `--help` and usage errors are instant.
"""
