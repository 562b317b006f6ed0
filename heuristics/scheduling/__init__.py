"""Heuristics for scheduling: GRASP, PSO and two baselines, and the large neighbourhood search that they share.

Start with `grasp.py`, which drives the search, and `annealing.py`, which is its inner loop. An iteration there removes
parts of some jobs (`destroy.py`, `removal.py`) and places them again (`repair.py`, `placing.py`).
"""
