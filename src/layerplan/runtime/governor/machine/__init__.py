"""Linux's own accounts of compute, memory and power, which `sensors.py` joins."""
