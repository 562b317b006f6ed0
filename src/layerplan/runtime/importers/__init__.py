"""Importers that turn a profiler's output into a table of layers.

A module for each profiler reads its file as a `DeviceProfile`, which is a list of timed rows. `steps` assigns each
row's time to the device that spent it, `alignment` matches the rows of several files, `blocks` turns the matched groups
into layers, and `table` holds the layers. `formats.import_files` is the entry point.
"""
