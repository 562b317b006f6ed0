"""A beam search that fills one period from its start to its end, for schedules with a wide margin.

It proposes each layer's device and the order on each device. Its times only guide it: they may be late, and they treat
every network as a chain. So the caller works out exactly what the order allows.
"""
