# Each paper has a warm-up, which runs share, and then its runs. All go through one round loop.


rule gp_warmup:
    """FedCor's first rounds: random cohorts, whose loss changes train its Gaussian process."""
    input:
        driver.inputs,
    output:
        f"{JOBS}/gp_warmup.{{warmup}}.{{key}}.done",
    log:
        f"{JOBS}/gp_warmup.{{warmup}}.{{key}}.log",
    priority: 1
    group:
        driver.group
    conda:
        "../envs/fedrepro.yaml"
    threads: driver.threads
    resources:
        **driver.resources,
    params:
        python=driver.python,
        job=driver.begin,
    shell:
        "exec {params.python:q} -m fedrepro.steps.train {params.job} {output} {log}"


rule selector_run:
    """Federated training in which a selector, such as FedCor, chooses each round's clients."""
    input:
        driver.inputs,
    output:
        f"{JOBS}/selector_run.{{study}}.{{method}}.{{seed}}.{{key}}.done",
    log:
        f"{JOBS}/selector_run.{{study}}.{{method}}.{{seed}}.{{key}}.log",
    group:
        driver.group
    conda:
        "../envs/fedrepro.yaml"
    threads: driver.threads
    resources:
        **driver.resources,
    params:
        python=driver.python,
        job=driver.begin,
    shell:
        "exec {params.python:q} -m fedrepro.steps.train {params.job} {output} {log}"


rule supervised_warmup:
    """CBAFed's first stage, in which only the labelled clients train."""
    input:
        driver.inputs,
    output:
        f"{JOBS}/supervised_warmup.{{warmup}}.{{key}}.done",
    log:
        f"{JOBS}/supervised_warmup.{{warmup}}.{{key}}.log",
    priority: 1
    group:
        driver.group
    conda:
        "../envs/fedrepro.yaml"
    threads: driver.threads
    resources:
        **driver.resources,
    params:
        python=driver.python,
        job=driver.begin,
    shell:
        "exec {params.python:q} -m fedrepro.steps.train {params.job} {output} {log}"


rule semi_supervised_run:
    """Federated training with unlabelled clients, by CBAFed, a rival or a bound."""
    input:
        driver.inputs,
    output:
        f"{JOBS}/semi_supervised_run.{{study}}.{{method}}.{{seed}}.{{key}}.done",
    log:
        f"{JOBS}/semi_supervised_run.{{study}}.{{method}}.{{seed}}.{{key}}.log",
    group:
        driver.group
    conda:
        "../envs/fedrepro.yaml"
    threads: driver.threads
    resources:
        **driver.resources,
    params:
        python=driver.python,
        job=driver.begin,
    shell:
        "exec {params.python:q} -m fedrepro.steps.train {params.job} {output} {log}"


rule train:
    """Every run. In -R and --set-resources, its name stands for both of the rules for runs."""
    input:
        driver.trained,
    output:
        touch(f"{driver.jobs}/train.done"),
    localrule: True
