"""Switching between variants without oscillating. `governor.py` joins `learning/`, `stages/` and `prices.py`."""
