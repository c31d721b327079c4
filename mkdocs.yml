site_name: complex_tokenization
site_dir: build/site
strict: true
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
hooks: [tools/docs_hooks.py]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            inherited_members: true
            filters: ["!^_", "!^(of|model|codec)$"] # Those three are for the package's own rooms.
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
            docstring_options: {warn_missing_types: false, warn_unknown_params: true}
nav:
  - index.md
  - tutorial.md
  - Guides:
      - guides/choosing.md
      - guides/steering.md
      - guides/corpora.md
      - guides/open-models.md
      - guides/adapting.md
      - guides/fitting.md
      - guides/fine-tuning.md
      - guides/multilingual.md
      - guides/exporting.md
      - guides/evaluation.md
      - guides/embeddings.md
      - guides/migrating.md
  - Concepts:
      - concepts/graphs.md
      - concepts/scripts.md
      - concepts/vocabularies.md
      - concepts/unigram.md
      - glossary.md
  - Reference:
      - reference/api.md
      - reference/cli.md
      - rules.md
      - formats.md
      - reference/performance.md
  - Internals:
      - architecture.md
      - internals/testing.md
