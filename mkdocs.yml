# The manual as a site, which `zensical build` writes. It loads nothing from other hosts, and opens from the disk.
site_name: layerplan
site_dir: out/manual
use_directory_urls: false
strict: true

theme:
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]

markdown_extensions:
  - tables
  - toc: {permalink: true, toc_depth: 2}
  - pymdownx.highlight
  - pymdownx.superfences

extra:
  polyfills: [iframe-worker.js]  # or `offline` would load a script of that name from another host

plugins:
  - offline
  - search
  - awesome-nav
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [scripts/public_names.py]
            members_order: alphabetical
            inherited_members: true
            filters: ["!^_", "!^model_"]
            show_bases: false
            show_labels: false
            separate_signature: true
            show_signature_annotations: true
            show_root_toc_entry: false
            show_source: false
            show_if_no_docstring: true
