site_name: hbci
theme: { name: readthedocs, highlightjs: false }
nav:
  - index.md
  - Guide:
      - choosing.md
      - fitting.md
      - sampling.md
      - groups.md
      - comparison.md
      - studies.md
      - figures.md
      - troubleshooting.md
  - Models:
      - models.md
      - own-experiment.md
      - paradigms.md
      - semiparametric.md
  - Reference:
      - trials.md
      - results.md
      - reference.md
      - numerics.md
      - development.md
  - Evidence:
      - benchmarks.md
      - liu2026.md
      - real-data.md
validation:
  anchors: warn
  omitted_files: warn
