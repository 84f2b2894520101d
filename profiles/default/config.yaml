# Snakemake reads this by itself, because it is beside the Snakefile.
rerun-triggers: mtime # settings and code are in each output's path already
rerun-incomplete: true # a job that was killed carries on from its checkpoint
keep-going: true
scheduler: greedy
shared-fs-usage: # all but source-cache, which would need a home folder that can be written to
  - input-output
  - persistence
  - software-deployment
  - software-deployment-cache
  - sources
  - storage-local-copies
