"""For the API reference, which reads the source without running it and so cannot work out `layerplan.__all__`."""

import griffe


class PublicNames(griffe.Extension):
    def on_module_members(self, *, mod, **_):
        if mod.path == "layerplan":
            mod.exports = [name for name, target in mod.imports.items() if target.startswith("layerplan.")]
