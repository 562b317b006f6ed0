"""Other tools' files as ours.

A module for each profiler reads its file as a `Profile`. `steps` books each row's time on the device that spent it,
`alignment` matches the steps of several files, and `table` holds the layers that result. `formats` is the front door.
"""
