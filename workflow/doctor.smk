# The doctor's visit to a node. It is a workflow, so that it gets there the way that every job does.

from fedrepro.runner.slurm.executor import install_executor

install_executor()


rule visit:
    """Run the doctor on a node, with the resources that the real jobs would ask for."""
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
