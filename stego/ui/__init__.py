"""The local page. It keeps nothing: each request brings its files, and they stay in memory."""
