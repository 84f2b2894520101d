# How the Snakemake workflow catalog presents this workflow. Its page shows config/README.md.
usage:
  software-stack-deployment:
    conda: true
  report: true
