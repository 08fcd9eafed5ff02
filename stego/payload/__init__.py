"""What a container holds, apart from the nets: a text as bits, and a picture's keyed layout.

Containers depend on every constant here. None of it needs torch.
"""
