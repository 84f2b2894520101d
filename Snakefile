# FedCor and CBAFed, from download to report. With no --configfile, this runs the demo.

import os
import sys

from snakemake.utils import min_version

# A checkout runs its own code, whichever fedrepro the environment has.
if os.path.isdir(source := os.path.join(workflow.basedir, "src")):
    sys.path.insert(0, source)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [source, os.getenv("PYTHONPATH")]))

from fedrepro.runner.driver import Node, open_driver

min_version("9.27")

PYTHON = sys.executable  # steps add -P, so that no file in the current folder shadows a module


wildcard_constraints:
    key="[0-9a-f]{16}",


if workflow.remote_exec:
    driver = Node()

else:
    driver = open_driver(
        workflow.overwrite_configfiles,
        workflow.config_settings.config,
        workflow.output_settings.dryrun,
        lambda: workflow.dag_settings,
    )

    onstart:
        # Under a rate limit, each job that ends starts one more endless poll of all ready jobs,
        # until the scheduler fills a core. So drop the default limit, which no option turns off.
        limit = workflow.scheduler.job_rate_limiter
        if limit and (limit.max_jobs, limit.timespan) == (100, 1):
            workflow.scheduler.job_rate_limiter = None
        driver.start()

    onerror:
        driver.fail()

    include: "workflow/rules/data.smk"
    include: "workflow/rules/report.smk"

    rule all:
        default_target: True
        input:
            driver.runs,
            rules.collect.output,
            rules.tables.output,
            rules.figures.output,
            rules.page.output,
            exhibits("tables", "csv"),
            exhibits("figures", "png"),


include: "workflow/rules/train.smk"
