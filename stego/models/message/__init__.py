"""Message nets: each bit is the phase of one smooth wave, on a grid that stretches with the photo.

docs/messages.md explains the design.
"""
