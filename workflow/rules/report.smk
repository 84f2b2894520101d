# From finished runs to the report. `fedrepro report` does the same with whatever has finished.
# Rules declare stamps, so that Snakemake deletes no results, nor any file of the user's.

FOLDER = str(driver.folder)


def exhibits(kind, suffix):
    """What `snakemake --report` shows."""
    marked = report(f"{FOLDER}/{kind}", patterns=[f"{{name}}.{suffix}"], category=kind.title())
    return [marked] if (driver.folder / kind).is_dir() else []


localrules:
    collect,
    tables,
    figures,
    page,


rule collect:
    input:
        driver.runs,
    output:
        touch(driver.stamp),
    shell:
        "{PYTHON:q} -P -m fedrepro.steps.present collect {FOLDER:q}"


rule tables:
    input:
        rules.collect.output,
    output:
        touch(f"{FOLDER}/tables/.made"),
    shell:
        "{PYTHON:q} -P -m fedrepro.steps.present tables {FOLDER:q}"


rule figures:
    input:
        rules.collect.output,
    output:
        touch(f"{FOLDER}/figures/.made"),
    shell:
        "{PYTHON:q} -P -m fedrepro.steps.present figures {FOLDER:q}"


rule page:
    input:
        rules.tables.output,
        rules.figures.output,
    output:
        report(f"{FOLDER}/report.html", category="Report"),
    shell:
        "{PYTHON:q} -P -m fedrepro.steps.present report {FOLDER:q}"
