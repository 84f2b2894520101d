# What the rules run in under `--sdm conda`. tools/pin_versions.py writes this file.
# It lacks fedrepro itself, as each job is handed the code that planned it.
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
      - filelock==4.7.0
      - fonttools==4.69.1
      - greenlet==3.5.6
      - huggingface_hub==2.8.0
      - Jinja2==3.1.6
      - joblib==1.6.0
      - matplotlib==3.11.2
      - numpy==2.4.6
      - packaging==25.0
      - pandas==3.1.2
      - pillow==13.0.0
      - psutil==7.2.2
      - pydantic==2.14.4
      - PyYAML==6.0.5
      - requests==2.34.2
      - safetensors==0.8.0
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - seaborn==0.13.2
      - tabulate==0.10.0
      - threadpoolctl==3.8.0
      - timm==1.0.32
      - torch==2.14.1
      - torchvision==0.29.1
      - tqdm==4.70.2
      - urllib3==2.8.1
