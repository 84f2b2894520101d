# From a data set's files to clients. These steps are small, and stay on the login node.


rule fetch:
    """Everything that needs the network."""
    input:
        driver.downloads,
    localrule: True


rule download:
    """Find a data set on this machine or download it, and verify it."""
    output:
        f"{JOBS}/download.{{dataset}}.{{key}}.done",
    log:
        f"{JOBS}/download.{{dataset}}.{{key}}.log",
    retries: 0
    localrule: True
    conda:
        "../envs/fedrepro.yaml"
    params:
        python=driver.python,
        job=driver.begin,
    shell:
        logged("{params.python:q} -m fedrepro.steps.download {params.job} {output}")


rule download_weights:
    """The same for a pretrained model."""
    output:
        f"{JOBS}/download_weights.{{model}}.{{key}}.done",
    log:
        f"{JOBS}/download_weights.{{model}}.{{key}}.log",
    retries: 0
    localrule: True
    conda:
        "../envs/fedrepro.yaml"
    params:
        python=driver.python,
        job=driver.begin,
    shell:
        logged("{params.python:q} -m fedrepro.steps.weights {params.job} {output}")


rule prepare:
    """Turn the files into arrays."""
    input:
        driver.inputs,
    output:
        f"{JOBS}/prepare.{{dataset}}.{{key}}.done",
    log:
        f"{JOBS}/prepare.{{dataset}}.{{key}}.log",
    retries: 0
    localrule: True
    conda:
        "../envs/fedrepro.yaml"
    params:
        python=driver.python,
        job=driver.begin,
    shell:
        "exec {params.python:q} -m fedrepro.steps.prepare {params.job} {output} {log}"


rule partition:
    """Deal the training images to clients, and choose who has labels."""
    input:
        driver.inputs,
    output:
        f"{JOBS}/partition.{{partition}}.{{key}}.done",
    log:
        f"{JOBS}/partition.{{partition}}.{{key}}.log",
    retries: 0
    localrule: True
    conda:
        "../envs/fedrepro.yaml"
    params:
        python=driver.python,
        job=driver.begin,
    shell:
        "exec {params.python:q} -m fedrepro.steps.partition {params.job} {output} {log}"


rule ready:
    """Hold all training back until every data set and partition is known to be good."""
    input:
        driver.awaited_data,
    output:
        touch(f"{JOBS}/ready.{{data}}.done"),
    localrule: True
