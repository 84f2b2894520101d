# Each paper has a warm-up, which runs share, and then its runs. All go through one round loop.


rule selector_run:
    """Train a run or a warm-up, from its checkpoint if it has one."""
    input:
        driver.inputs,
    output:
        f"{JOBS}/selector_run.{{study}}.{{method}}.{{seed}}.{{key}}.done",
    log:
        f"{JOBS}/selector_run.{{study}}.{{method}}.{{seed}}.{{key}}.log",
    priority: driver.priority
    group:
        driver.group
    conda:
        "../envs/fedrepro.yaml"
    threads: driver.threads
    resources:
        **driver.resources,
    params:
        job=driver.begin,
        python=driver.training_python,  # after `begin`, which may start a fork server
    shell:
        "exec {params.python:q} -m fedrepro.steps.train {params.job} {output} {log}"


# FedCor's first rounds: random cohorts, whose loss changes train its Gaussian process.
use rule selector_run as gp_warmup with:
    output:
        f"{JOBS}/gp_warmup.{{warmup}}.{{key}}.done",
    log:
        f"{JOBS}/gp_warmup.{{warmup}}.{{key}}.log",
    priority: 1


# CBAFed's first stage, in which only the labelled clients train.
use rule selector_run as supervised_warmup with:
    output:
        f"{JOBS}/supervised_warmup.{{warmup}}.{{key}}.done",
    log:
        f"{JOBS}/supervised_warmup.{{warmup}}.{{key}}.log",
    priority: 1


# Federated training with unlabelled clients, by CBAFed, a rival or a bound.
use rule selector_run as semi_supervised_run with:
    output:
        f"{JOBS}/semi_supervised_run.{{study}}.{{method}}.{{seed}}.{{key}}.done",
    log:
        f"{JOBS}/semi_supervised_run.{{study}}.{{method}}.{{seed}}.{{key}}.log",


rule train:
    """Every run. In -R and --set-resources, its name stands for both of the rules for runs."""
    input:
        driver.trained,
    output:
        touch(f"{driver.jobs}/train.done"),
    localrule: True
