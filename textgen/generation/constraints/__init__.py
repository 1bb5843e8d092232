"""Constraints on generated text, one per module. `base.py` defines the interfaces."""
