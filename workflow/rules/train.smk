# Both warm-ups and every run share one step. Snakemake owns a marker, never the result.


def asked(kind, request):
    """A directive that depends on the frozen job."""
    return lambda wildcards: request(driver.job(kind, wildcards.key))


def growing(kind, request):
    """The same, for what a retry asks more of."""
    return lambda wildcards, attempt: request(driver.job(kind, wildcards.key), attempt)


for name, kind in {"gp_warmup": "gp-warmup", "supervised_warmup": "warmup", "train": "run"}.items():

    rule:
        name:
            name
        input:
            lambda wildcards, kind=kind: driver.inputs(kind, wildcards.key),
        output:
            f"results/cache/{kind}/{{key}}/done",
        log:
            f"results/cache/{kind}/{{key}}/log.txt",
        priority: int(kind != "run")
        group:
            asked(kind, driver.cluster.group_of)
        threads: asked(kind, lambda job: job.settings["training"]["threads"])
        resources:
            runtime=growing(kind, driver.cluster.minutes),
            mem_mb=growing(kind, driver.cluster.memory_mb),
            gres=asked(kind, driver.cluster.gres_of),
            cards=asked(kind, lambda job: int(job.local["device"] != "cpu")),
            slurm_account=driver.cluster.account or "",
            slurm_partition=asked(kind, driver.cluster.partition_of),
        params:
            folder=f"results/cache/{kind}/{{key}}",
        shell:
            "exec {PYTHON:q} -P -m fedrepro.steps.train {params.folder} 2>>{log}"
