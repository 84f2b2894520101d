# From finished runs to the report. `fedrepro report` does the same with whatever has finished.


rule collect:
    """Seal the runs in the results folder, and write the tables of runs and of rounds."""
    input:
        driver.before("collect"),
    output:
        runs=f"{RESULTS}/runs.csv",
        rounds=f"{RESULTS}/rounds.csv",
        done=touch(f"{driver.jobs}/collect.done"),
    log:
        f"{driver.jobs}/collect.log",
    localrule: True
    conda:
        "../envs/fedrepro.yaml"
    params:
        python=driver.python,
        folder=driver.open_folder,
    shell:
        logged("{params.python:q} -m fedrepro.steps.present collect {params.folder:q}")


rule tables:
    """Every table that the results allow."""
    input:
        driver.before("tables"),
        driver.shown_tables,
    output:
        touch(f"{driver.jobs}/tables.done"),
    log:
        f"{driver.jobs}/tables.log",
    localrule: True
    conda:
        "../envs/fedrepro.yaml"
    params:
        python=driver.python,
        folder=driver.open_folder,
    shell:
        logged("{params.python:q} -m fedrepro.steps.present tables {params.folder:q}")


rule figures:
    """Every figure that the results allow."""
    input:
        driver.before("figures"),
        driver.shown_figures,
    output:
        touch(f"{driver.jobs}/figures.done"),
    log:
        f"{driver.jobs}/figures.log",
    localrule: True
    conda:
        "../envs/fedrepro.yaml"
    params:
        python=driver.python,
        folder=driver.open_folder,
    shell:
        logged("{params.python:q} -m fedrepro.steps.present figures {params.folder:q}")


rule report:
    """The tables and figures in one page, with a verdict on each claim that they test."""
    input:
        driver.before("report"),
    output:
        f"{RESULTS}/report.html",
    log:
        f"{driver.jobs}/report.log",
    localrule: True
    conda:
        "../envs/fedrepro.yaml"
    params:
        python=driver.python,
        folder=driver.open_folder,
    shell:
        logged("{params.python:q} -m fedrepro.steps.present report {params.folder:q}")


rule table:
    """One table, from just the runs that it shows."""
    input:
        driver.tabulated,
    output:
        update(f"{RESULTS}/tables/{{table}}.csv"),
        update(f"{RESULTS}/tables/{{table}}.md"),
        update(f"{RESULTS}/tables/{{table}}.tex"),
    log:
        f"{driver.jobs}/table.{{table}}.log",
    localrule: True
    conda:
        "../envs/fedrepro.yaml"
    params:
        python=driver.python,
        folder=driver.open_folder,
    shell:
        logged(
            "{params.python:q} -m fedrepro.steps.present tables {params.folder:q} {wildcards.table}"
        )


rule figure:
    """One figure, from just the runs that it shows."""
    input:
        driver.drawn,
    output:
        update(f"{RESULTS}/figures/{{figure}}.pdf"),
        update(f"{RESULTS}/figures/{{figure}}.png"),
        update(f"{RESULTS}/figures/{{figure}}.tex"),
    log:
        f"{driver.jobs}/figure.{{figure}}.log",
    localrule: True
    conda:
        "../envs/fedrepro.yaml"
    params:
        python=driver.python,
        folder=driver.open_folder,
    shell:
        logged(
            "{params.python:q} -m fedrepro.steps.present figures {params.folder:q} {wildcards.figure}"
        )
