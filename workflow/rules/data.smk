# From a data set's files to clients. These steps are small, and stay on the login node.


localrules:
    fetch,
    download,
    download_weights,
    prepare,
    partition,
    ready,


rule fetch:
    """Everything that needs the network."""
    input:
        driver.fetched,


rule download:
    """It writes no log, so that its progress bar shows."""
    output:
        temp("results/cache/data/{key}/source.txt"),
    retries: 0
    shell:
        "{PYTHON:q} -P -m fedrepro.steps.download results/cache/data/{wildcards.key}"


rule download_weights:
    output:
        "results/cache/weights/{key}/done",
    retries: 0
    shell:
        "{PYTHON:q} -P -m fedrepro.steps.weights results/cache/weights/{wildcards.key}"


rule prepare:
    input:
        lambda wildcards: driver.inputs("data", wildcards.key),
    output:
        "results/cache/data/{key}/done",
    log:
        "results/cache/data/{key}/log.txt",
    retries: 0
    shell:
        "{PYTHON:q} -P -m fedrepro.steps.prepare results/cache/data/{wildcards.key} 2>>{log}"


rule partition:
    input:
        lambda wildcards: driver.inputs("partition", wildcards.key),
    output:
        "results/cache/partition/{key}/done",
    log:
        "results/cache/partition/{key}/log.txt",
    retries: 0
    shell:
        "{PYTHON:q} -P -m fedrepro.steps.partition results/cache/partition/{wildcards.key} 2>>{log}"


rule ready:
    """Holds all training back until every data set and partition is known to be good."""
    input:
        lambda wildcards: driver.data_jobs,
    output:
        touch("results/cache/ready/{key}"),
