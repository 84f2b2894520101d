# In this folder: conda env create -f environment.yml && conda activate fedrepro
name: fedrepro
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pytorch>=2.9,<3
  - torchvision>=0.24
  - numpy>=2.4.5
  - pandas>=2.3.3
  - scikit-learn>=1.5
  - scipy>=1.15
  - seaborn>=0.13
  - pip
  - pip:
      - --editable .[test] # with the rest of pyproject.toml: conda-forge has no Snakemake
