# From finished runs to the report. `fedrepro report` does the same with whatever has finished.

FOLDER = str(driver.folder)


localrules:
    collect,
    tables,
    figures,
    page,


rule collect:
    """It declares a stamp, so that Snakemake never deletes rounds.csv or runs.csv."""
    input:
        driver.runs,
    output:
        touch(driver.stamp),
    shell:
        "{PYTHON:q} -m fedrepro.steps.present collect {FOLDER:q}"


rule tables:
    input:
        rules.collect.output,
    output:
        report(directory(f"{FOLDER}/tables"), patterns=["{name}.csv"], category="Tables"),
    shell:
        "{PYTHON:q} -m fedrepro.steps.present tables {FOLDER:q}"


rule figures:
    input:
        rules.collect.output,
    output:
        report(directory(f"{FOLDER}/figures"), patterns=["{name}.png"], category="Figures"),
    shell:
        "{PYTHON:q} -m fedrepro.steps.present figures {FOLDER:q}"


rule page:
    input:
        rules.tables.output,
        rules.figures.output,
    output:
        report(f"{FOLDER}/report.html", category="Report"),
    shell:
        "{PYTHON:q} -m fedrepro.steps.present report {FOLDER:q}"
