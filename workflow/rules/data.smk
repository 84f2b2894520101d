# From a data set's files to clients. These steps are small, and stay on the login node.


rule fetch:
    """Do everything that needs the network."""
    input:
        inputs.all_data_and_weights,
    localrule: True


rule download:
    """Find a data set on this machine or download it, and verify it."""
    output:
        marker("download.{dataset}.{key}"),
    log:
        log_file("download.{dataset}.{key}"),
    retries: 0
    localrule: True
    conda:
        "../envs/fedrepro.yaml"
    params:
        python=driver.python,
        folder=driver.begin_job,
    shell:
        logged("{params.python:q} -m fedrepro.steps.download {params.folder} {output}")


rule download_weights:
    """Find or download a pretrained model, and store it in results/cache/weights/KEY/."""
    output:
        marker("download_weights.{model}.{key}"),
    log:
        log_file("download_weights.{model}.{key}"),
    retries: 0
    localrule: True
    conda:
        "../envs/fedrepro.yaml"
    params:
        python=driver.python,
        folder=driver.begin_job,
    shell:
        logged("{params.python:q} -m fedrepro.steps.weights {params.folder} {output}")


rule prepare:
    """Turn a data set's files into arrays, in results/cache/data/KEY/."""
    input:
        download=inputs.download,
    output:
        marker("prepare.{dataset}.{key}"),
    log:
        log_file("prepare.{dataset}.{key}"),
    retries: 0
    localrule: True
    conda:
        "../envs/fedrepro.yaml"
    params:
        python=driver.python,
        folder=driver.begin_job,
    shell:
        "exec {params.python:q} -m fedrepro.steps.prepare {params.folder} {output} {log}"


rule partition:
    """Deal the images to clients and choose who has labels, in results/cache/partition/KEY/."""
    input:
        data=inputs.prepared_data,
    output:
        marker("partition.{partition}.{key}"),
    log:
        log_file("partition.{partition}.{key}"),
    retries: 0
    localrule: True
    conda:
        "../envs/fedrepro.yaml"
    params:
        python=driver.python,
        folder=driver.begin_job,
    shell:
        "exec {params.python:q} -m fedrepro.steps.partition {params.folder} {output} {log}"


rule ready:
    """Hold all training back until every data set and partition is known to be good."""
    input:
        data=inputs.all_data,
    output:
        touch(marker("ready.{data}")),
    localrule: True
