# The doctor's visit to a node. It is a workflow, so that it gets there the way that every job does.

from fedrepro.runner import slurm

slurm.install()


rule visit:
    output:
        touch(config["marker"]),
    log:
        config["log"],
    threads: config["threads"]
    resources:
        **config["resources"],
    params:
        command=config["command"],
    shell:
        "{params.command:q} >{log} 2>&1"
