site_name: tmpc
site_description: Inference-aware DVFS by tube-based model predictive control
site_dir: out/site
use_directory_urls: false # so that the site opens from a folder
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - toc: { permalink: true }
  - pymdownx.arithmatex: { generic: true }
extra_css: [site.css]
extra_javascript: # without a network, equations show as LaTeX
  - https://cdnjs.cloudflare.com/ajax/libs/mathjax/3.2.2/es5/tex-chtml.min.js
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 2
            show_root_heading: true
            show_source: false
            show_labels: false
            show_attribute_values: false
            show_if_no_docstring: true
            inherited_members: true
            merge_init_into_class: true
            filters: # members that only tmpc's own modules use
              - "!^_"
              - "!^(lost|submit|tend|space|views|from_keywords|nudge_inside|recorded_steps)$"
              - "!^(cuts|identities|launches|patterns|readings|starts_request|thinned)$"
              - "!^(chosen_clock|chosen_power|generation|plant|is_table|excerpt|shortened|figures|matrices|window|with_files|is_warm_up|is_prefill)$"
              - "!^(budget|overrun|keeps_phase_budgets|start|survey|stock|prepared|DITHER|price_for)$"
              - "!^(count|sizes|prefill_scale|generated_tokens|decoding_s|relative_speeds|setting_count)$"
              - "!^(step_clocks_hz|compared|grid|select|governed|main_only)$"
nav:
  - Start here: index.md
  - Guides:
      - reproduce.md
      - service.md
      - research.md
  - Results:
      - results.md
      - conditions.md
  - Inference stacks:
      - run.md
      - proxy.md
      - status.md
      - adapters.md
      - session.md
      - governor.md
  - Devices:
      - hardware.md
      - measure.md
      - calibrate.md
      - android.md
      - restoring.md
      - kernel-module.md
  - Simulation:
      - compare.md
      - sweeps.md
      - own-governor.md
      - rivals.md
      - workloads.md
      - traces.md
      - simulator.md
      - clocks.md
  - Theory:
      - theory.md
      - derivation.md
      - reduction.md
      - tube-mpc.md
      - tube-method.md
  - Reference:
      - tables.md
      - formats.md
      - api.md
      - architecture.md
      - development.md
