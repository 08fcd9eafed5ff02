"""Kilobytes by QIM, on a grid that stretches with the photo, or on JPEG's: docs/files.md."""
