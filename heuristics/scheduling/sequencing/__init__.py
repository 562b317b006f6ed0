"""Searches over orders, for schedules that fit into one *frame*: the gcd of all periods.

No layer of such a schedule can meet one of another period. So the order on each device decides the schedule, and every
layer starts as early as that order allows.
"""
