"""List the public names for the API reference, which reads the source and so cannot compute `layerplan.__all__`."""

import griffe


class PublicNames(griffe.Extension):
    """An extension of griffe, the reader behind the API reference, that tells it which names are public."""

    def on_module_members(self, *, mod, **_):
        """Export each name that the top-level package imports from its own modules."""
        if mod.path == "layerplan":
            mod.exports = [name for name, target in mod.imports.items() if target.startswith("layerplan.")]
