# Python and the English parser. `make env` adds the packages that pyproject.toml lists; by hand, follow
# `conda env create -f environment.yml` with `pip install -c constraints.txt -e .`
name: inasmuch
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - spacy=3.8.11
  - spacy-model-en_core_web_sm=3.8.0
  - click  # conda-forge's spaCy imports it without depending on it
