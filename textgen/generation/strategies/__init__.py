"""Decoding strategies. `base.py` defines the interface, and `selection.py` chooses among them."""
