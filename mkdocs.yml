# The manual as a site, which `zensical build` writes. It opens from the disk and loads nothing from other hosts.
site_name: layerplan
site_dir: out/manual
use_directory_urls: false
strict: true

theme:
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]

markdown_extensions:
  - tables
  - toc: {permalink: true}
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - awesome-nav
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_toc_entry: false
            show_source: false
            show_if_no_docstring: true
