# Snakemake looks for profiles/default/ beside this file, from whichever folder it is called.
workflow.include("workflow/Snakefile", overwrite_default_target=True)
