"""A real one-node Slurm, as strict as a university's, on a network that has only loopback.

Its one user is not root. It is found through SLURM_CONF alone, its partitions are hidden, and its
accounting database enforces accounts and a limit on submitted jobs.
"""

import os
import pwd
import shutil
import socket
import stat
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pytest
from as_released import CODE, copy_code
from project import Project

PROGRAMS = (
    *("slurmctld", "slurmd", "slurmdbd", "mariadbd", "mariadb", "munged"),
    *("unshare", "nsenter", "setpriv", "ip"),
)
PACKAGES = "slurm-wlm slurmdbd mariadb-server-core mariadb-client-core munge iproute2"
SEARCHED = f"{os.environ['PATH']}:/usr/sbin:/sbin"
USER = "nobody"
MOST_SUBMITTED = 2
CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePass={folder}/munge.socket
AccountingStorageEnforce=associations,limits,qos
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=30
MinJobAge=3600
MessageTimeout=4
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000 Gres=gpu:2
PartitionName=debug Nodes=ALL Default=YES
PartitionName=cpu Nodes=ALL Hidden=YES
PartitionName=gpu Nodes=ALL Hidden=YES MaxTime=2-0
PartitionName=urgent Nodes=ALL PriorityTier=2
"""
ACCOUNTING = """
AuthInfo=socket={folder}/munge.socket
DbdHost=localhost
DbdAddr=127.0.0.1
SlurmUser=root
PidFile={folder}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=slurm
"""


class Submission(NamedTuple):
    id: str
    state: str
    account: str
    partition: str
    gres: str
    time: str
    memory: str
    cpus: str
    comment: str


class Slurm:
    def __init__(self, folder):
        self.folder, self.daemons, self.prefix = folder, [], []
        self.environment = {
            "SLURM_CONF": str(folder / "slurm.conf"),
            "PATH": f"{folder / 'bin'}:{SEARCHED}",
        }
        self.earlier_jobs = set()

    def call(self, *command):
        """Run a command as root, and return what it prints."""
        words = [*self.prefix, *map(str, command)]
        done = subprocess.run(words, env=os.environ | self.environment, capture_output=True)
        return done.stdout.decode()

    def spawn(self, *command):
        with (self.folder / f"{command[0]}.log").open("w") as log:
            options = {"env": os.environ | self.environment, "stdout": log, "stderr": log}
            self.daemons.append(subprocess.Popen([*self.prefix, *command], **options))
        return self.daemons[-1].pid

    def wait(self, ready, seconds=60):
        deadline = time.monotonic() + seconds
        while not ready():
            if time.monotonic() > deadline:
                pytest.fail("".join(log.read_text() for log in self.folder.glob("*.log")))
            time.sleep(0.2)

    # Starting and stopping.

    def start(self):
        self.folder.chmod(0o755)
        for name in ("state", "spool", "bin", "home"):
            (self.folder / name).mkdir()
        self.configure()
        self.isolate()
        self.install_for_the_user()
        self.start_munge()
        self.start_accounting()
        self.start_controller()
        self.spawn("slurmd", "-D")
        self.wait(lambda: "idle" in self.call("sinfo", "--noheader", "--format=%t"))

    def configure(self):
        folder, host = self.folder, socket.gethostname().partition(".")[0]
        (folder / "slurm.conf").write_text(CONFIGURATION.format(host=host, folder=folder))
        (folder / "slurmdbd.conf").touch(0o600)
        (folder / "slurmdbd.conf").write_text(ACCOUNTING.format(folder=folder))
        for number in (0, 1):  # Slurm drops a GPU that has no device file
            os.mknod(folder / f"gpu{number}", stat.S_IFCHR | 0o666, os.makedev(1, 3))
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-1]\n")

    def isolate(self):
        """Give the cluster a network and mounts of its own."""
        keeper = self.spawn("unshare", "--net", "--mount", "sleep", "infinity")
        self.wait(lambda: Path(f"/proc/{keeper}/comm").read_text() == "sleep\n")
        self.prefix = ["nsenter", f"--target={keeper}", "--net", "--mount"]
        self.call("ip", "link", "set", "lo", "up")
        self.call("ip", "address", "add", "127.0.0.2/8", "dev", "lo")  # or names do not resolve

    def install_for_the_user(self):
        """Python may lie in a closed folder, like /root. An empty one then takes its place here."""
        copy_code(CODE, self.folder / "home")
        self.call("chown", "--recursive", USER, self.folder / "home")
        needed = sorted({Path(sys.base_prefix).resolve(), Path(sys.prefix).resolve()})
        aside = {path: self.folder / f"python-{number}" for number, path in enumerate(needed)}
        for path in needed:
            self.call("mount", "--mkdir", "--bind", path, aside[path])
        above = {parent for path in needed for parent in path.parents}
        for closed in sorted(each for each in above if not each.stat().st_mode & stat.S_IXOTH):
            self.call("mount", "--mkdir", "--types=tmpfs", "--options=mode=755", "tmpfs", closed)
        for path in needed:
            self.call("mount", "--mkdir", "--bind", aside[path], path)
        # The user cannot store what Python compiles there.
        self.call(sys.executable, "-c", "import snakemake.cli, fedrepro.runner.driver")

    def start_munge(self):
        folder = self.folder
        self.call("mungekey", "--create", f"--keyfile={folder}/munge.key")
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        self.spawn("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        self.wait((folder / "munge.socket").exists)

    def start_accounting(self):
        # A server that starts deletes the scratch tables that it finds, also another server's.
        folders = [f"--datadir={self.folder}/database", f"--tmpdir={self.folder}"]
        database = ["--no-defaults", "--user=root", *folders]
        address = f"--socket={self.folder}/database.socket"
        self.call("mariadb-install-db", *database, "--skip-test-db")
        self.spawn("mariadbd", *database, address, "--bind-address=127.0.0.1")
        grant = "grant all on *.* to slurm@localhost identified by ''; select 'granted'"
        self.wait(lambda: self.call("mariadb", "--no-defaults", address, "--execute", grant))
        self.spawn("slurmdbd", "-D")
        self.wait(lambda: "normal" in self.call("sacctmgr", "list", "qos"))
        for order in (
            "add cluster test",
            "add account lab1,lab2,closed",
            f"add user {USER} account=lab1,lab2,closed defaultaccount=lab1",
            "add qos none MaxSubmitJobsPerUser=0",
            f"modify user {USER} where account=closed set qos=none defaultqos=none",
            f"modify qos normal set MaxSubmitJobsPerUser={MOST_SUBMITTED}",
        ):
            self.call("sacctmgr", "--immediate", *order.split())

    def start_controller(self):
        self.spawn("slurmctld", "-D")
        self.controller = self.daemons[-1]

    def stop_controller(self):
        self.controller.terminate()
        self.controller.wait()

    def clear(self):
        """Leave nothing of one test for the next."""
        if self.controller.poll() is not None:
            self.start_controller()
        self.cancel_all()
        self.wait(lambda: not self.call("squeue", "--noheader"))
        self.earlier_jobs |= {each.id for each in self.submissions()}
        for wrapper in (self.folder / "bin").iterdir():
            wrapper.unlink()

    def stop(self):
        for daemon in reversed(self.daemons):
            daemon.terminate()
            daemon.wait()

    # What tests do and see.

    def project(self, name):
        """Return a folder of the user's, in which commands are typed as that user."""
        home, user = self.folder / "home", pwd.getpwnam(USER)
        project = Project(home / name)
        shutil.chown(project.folder, USER)
        become = ["setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]
        project.prefix = [*self.prefix, *become, "env", f"--chdir={project.folder}"]
        personal = {"HOME": str(home), "USER": USER, "LOGNAME": USER}
        project.environment = self.environment | personal | {"PYTHONPATH": str(home / "src")}
        return project

    def submissions(self):
        """Return the user's jobs of this test, in the order of their submission."""
        fields = "--format=%i %T %a %P %b %l %m %C %k"
        listing = self.call("squeue", "--noheader", "--states=all", f"--user={USER}", fields)
        jobs = [Submission(*line.split()) for line in listing.splitlines()]
        own = [each for each in jobs if each.id not in self.earlier_jobs]
        return sorted(own, key=lambda each: int(each.id))

    def cancel_all(self):
        self.call("scancel", f"--user={USER}")

    def preempt(self):
        """An urgent job takes the whole node for a moment."""
        whole_node = ["--partition=urgent", "--cpus-per-task=8"]
        self.call("sbatch", *whole_node, "--output=/dev/null", "--wrap=true")

    def stand_in(self, program, commands):
        script = self.folder / "bin" / program
        script.write_text(f"#!/bin/sh\n{commands}\n")
        script.chmod(0o755)

    def hide_ended_jobs(self):
        """This stands for a short MinJobAge, whose purge Slurm would make only once a minute."""
        self.stand_in("squeue", f'{shutil.which("squeue")} "$@" | grep ING; exit 0')

    def show_ended_jobs(self):
        (self.folder / "bin" / "squeue").unlink()
