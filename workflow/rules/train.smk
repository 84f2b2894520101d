# Each paper has a warm-up, which runs share, and then its runs. All go through one round loop, so
# the four rules that train are one rule under four names. Each goes on from any checkpoint it has.
# `jobs_with_prefixes` in runner/markers.py gives each job its rule.


rule selector_run:
    """Train a run in which every client has all its labels, in results/cache/run/KEY/.

    The rule is named for FedCor and its rivals, but plain FedAvg and users' methods take it too.
    """
    input:
        ready=inputs.ready,
        partition=inputs.partition,
        weights=inputs.weights,  # if the model is pretrained
        warmup=inputs.warmup,  # if the algorithm has one
    output:
        marker("selector_run.{study}.{method}.{seed}.{key}"),
    log:
        log_file("selector_run.{study}.{method}.{seed}.{key}"),
    priority: driver.priority
    group:
        driver.group
    conda:
        "../envs/fedrepro.yaml"
    threads: driver.threads
    resources:
        **driver.resources,
    params:
        folder=driver.begin_job,  # which also sees that the folder has its job.json
        python=driver.training_python,  # after `begin_job`, which may start a fork server
    shell:
        "exec {params.python:q} -m fedrepro.steps.train {params.folder} {output} {log}"


use rule selector_run as gp_warmup with:
    """Train FedCor's first rounds, in results/cache/gp-warmup/KEY/.

    Their cohorts are random, and the changes in their losses train the Gaussian process.
    """
    output:
        marker("gp_warmup.{warmup}.{key}"),
    log:
        log_file("gp_warmup.{warmup}.{key}"),
    priority: 1


use rule selector_run as supervised_warmup with:
    """Train on the labelled clients alone, as CBAFed does first, in results/cache/warmup/KEY/."""
    output:
        marker("supervised_warmup.{warmup}.{key}"),
    log:
        log_file("supervised_warmup.{warmup}.{key}"),
    priority: 1


use rule selector_run as semi_supervised_run with:
    """Train a run with few labels, by CBAFed, a rival or a bound, in results/cache/run/KEY/."""
    output:
        marker("semi_supervised_run.{study}.{method}.{seed}.{key}"),
    log:
        log_file("semi_supervised_run.{study}.{method}.{seed}.{key}"),


rule train:
    """Wait for every run. In -R and --set-resources, this name stands for both rules for runs."""
    input:
        runs=inputs.all_runs,
    output:
        touch(marker("train", STAGES)),
    localrule: True
