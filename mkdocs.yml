site_name: labelcost
nav:
  - index.md
  - tutorial.md
  - costs.md
  - decisions.md
  - data.md
  - encoders.md
  - choosing.md
  - methods.md
  - compare.md
  - results.md
  - papers.md
  - speed.md
  - commands.md
  - api.md
  - formats.md
  - architecture.md
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - tables
  - attr_list
validation:
  anchors: warn
