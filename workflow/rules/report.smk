# From finished runs to the report. `fedrepro report` does the same with whatever has finished.


rule collect:
    """Seal the runs in the results folder, and write the tables of runs and of rounds.

    A cached run that lacks its test logits first has its stored model tested again.
    """
    input:
        inputs.stage("collect", after=["train"]),
    output:
        runs=f"{RESULTS}/runs.csv",
        rounds=f"{RESULTS}/rounds.csv",
        done=touch(marker("collect", STAGES)),
    log:
        log_file("collect", STAGES),
    localrule: True
    conda:
        "../envs/fedrepro.yaml"
    params:
        python=driver.python,
        folder=driver.open_results,
    shell:
        logged("{params.python:q} -m fedrepro.steps.present collect {params.folder:q}")


rule tables:
    """Write every table that the results allow, in results/NAME/tables/."""
    input:
        inputs.stage("tables", after=["collect"]),
        inputs.current_tables,  # only so that `snakemake --report` shows them
    output:
        touch(marker("tables", STAGES)),
    log:
        log_file("tables", STAGES),
    localrule: True
    conda:
        "../envs/fedrepro.yaml"
    params:
        python=driver.python,
        folder=driver.open_results,
    shell:
        logged("{params.python:q} -m fedrepro.steps.present tables {params.folder:q}")


rule figures:
    """Draw every figure that the results allow, in results/NAME/figures/."""
    input:
        inputs.stage("figures", after=["collect"]),
        inputs.current_figures,  # only so that `snakemake --report` shows them
    output:
        touch(marker("figures", STAGES)),
    log:
        log_file("figures", STAGES),
    localrule: True
    conda:
        "../envs/fedrepro.yaml"
    params:
        python=driver.python,
        folder=driver.open_results,
    shell:
        logged("{params.python:q} -m fedrepro.steps.present figures {params.folder:q}")


rule report:
    """Put the tables and figures in one page, with a verdict on each claim that they test."""
    input:
        inputs.stage("report", after=["tables", "figures"]),
    output:
        f"{RESULTS}/report.html",
    log:
        log_file("report", STAGES),
    localrule: True
    conda:
        "../envs/fedrepro.yaml"
    params:
        python=driver.python,
        folder=driver.open_results,
    shell:
        logged("{params.python:q} -m fedrepro.steps.present report {params.folder:q}")


rule table:
    """Write one table, from just the runs that it shows."""
    input:
        runs=inputs.runs_of_table,
    output:
        update(f"{RESULTS}/tables/{{table}}.csv"),
        update(f"{RESULTS}/tables/{{table}}.md"),
        update(f"{RESULTS}/tables/{{table}}.tex"),
    log:
        log_file("table.{table}", STAGES),
    localrule: True
    conda:
        "../envs/fedrepro.yaml"
    params:
        python=driver.python,
        folder=driver.open_results,
    shell:
        logged(
            "{params.python:q} -m fedrepro.steps.present tables {params.folder:q} {wildcards.table}"
        )


rule figure:
    """Draw one figure, from just the runs that it shows."""
    input:
        runs=inputs.runs_of_figure,
    output:
        update(f"{RESULTS}/figures/{{figure}}.pdf"),
        update(f"{RESULTS}/figures/{{figure}}.png"),
        update(f"{RESULTS}/figures/{{figure}}.tex"),
    log:
        log_file("figure.{figure}", STAGES),
    localrule: True
    conda:
        "../envs/fedrepro.yaml"
    params:
        python=driver.python,
        folder=driver.open_results,
    shell:
        logged(
            "{params.python:q} -m fedrepro.steps.present figures {params.folder:q} {wildcards.figure}"
        )
