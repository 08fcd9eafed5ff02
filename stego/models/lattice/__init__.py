"""Lattice nets: the secret rides on the phases of DCT coefficients, so the cover drops out.

Containers depend on every constant here. A change that alters one needs a new `model.kind`.
"""
