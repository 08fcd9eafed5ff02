"""The one inference path: models on pictures in memory, and on files. Nothing here prints."""
