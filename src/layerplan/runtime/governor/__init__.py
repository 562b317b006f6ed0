"""A controller that switches between variants as the board's load changes, without oscillating.

`governor.py` decides, from the estimators in `learning/`, the five `stages/` and `cost_model.py`. `sensors.py` and
`machine/` read this machine's load, and `replay/` plays a recorded trace instead.
"""
