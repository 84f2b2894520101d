"""A real one-node Slurm, in a network namespace that has only loopback."""

import os
import shutil
import socket
import stat
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

PROGRAMS = ("slurmctld", "slurmd", "munged", "mungekey", "unshare", "nsenter", "ip")
SEARCHED = f"{os.environ['PATH']}:/usr/sbin:/sbin"
CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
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
KillWait=10
MinJobAge=3600
MessageTimeout=4
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000 Gres=gpu:2
PartitionName=cpu Nodes=ALL Default=YES
PartitionName=gpu Nodes=ALL MaxTime=2-0
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


class Slurm:
    def __init__(self, folder):
        self.folder, self.daemons, self.prefix = folder, [], []
        self.environment = {
            "SLURM_CONF": str(folder / "slurm.conf"),
            "PATH": f"{folder / 'bin'}:{SEARCHED}",
        }

    def call(self, *command):
        environment = os.environ | self.environment
        done = subprocess.run([*self.prefix, *command], env=environment, capture_output=True)
        return done.stdout.decode()

    def spawn(self, *command):
        with (self.folder / f"{command[0]}.log").open("w") as log:
            options = {"env": os.environ | self.environment, "stdout": log, "stderr": log}
            self.daemons.append(subprocess.Popen([*self.prefix, *command], **options))
        return self.daemons[-1].pid

    def wait(self, ready, seconds=60):
        for _ in range(5 * seconds):
            if ready():
                return
            time.sleep(0.2)
        pytest.fail("".join(log.read_text() for log in self.folder.glob("*.log")))

    def start(self):
        folder, own = self.folder, Path("/proc/self/ns/net").readlink()
        namespace = Path(f"/proc/{self.spawn('unshare', '--net', 'sleep', 'infinity')}/ns/net")
        self.wait(lambda: namespace.readlink() != own)
        self.prefix = ["nsenter", f"--net={namespace}"]
        self.call("ip", "link", "set", "lo", "up")
        self.call("ip", "address", "add", "127.0.0.2/8", "dev", "lo")  # or names do not resolve
        for name in ("state", "spool", "bin"):
            (folder / name).mkdir()
        host = socket.gethostname().partition(".")[0]
        (folder / "slurm.conf").write_text(CONFIGURATION.format(host=host, folder=folder))
        for number in (0, 1):  # Slurm drops a GPU that has no device file
            os.mknod(folder / f"gpu{number}", stat.S_IFCHR | 0o666, os.makedev(1, 3))
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-1]\n")
        self.wrap("srun", f"export SLURM_CONF={folder}/slurm.conf")  # Snakemake drops it
        self.wrap("sbatch", f'echo "$@" >>{folder}/submissions')
        self.call("mungekey", "--create", f"--keyfile={folder}/munge.key")
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        self.spawn("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        self.wait((folder / "munge.socket").exists)
        self.start_controller()
        self.spawn("slurmd", "-D")
        self.wait(lambda: "idle" in self.call("sinfo", "--noheader", "--format=%t"))

    def start_controller(self):
        self.spawn("slurmctld", "-D")
        self.controller = self.daemons[-1]

    def stop_controller(self):
        self.controller.terminate()
        self.controller.wait()

    def preempt(self):
        """An urgent job takes the whole node for a moment."""
        self.call(
            "sbatch", "--partition=urgent", "--cpus-per-task=4", "--output=/dev/null", "--wrap=true"
        )

    def wrap(self, program, first):
        script = self.folder / "bin" / program
        script.write_text(f'#!/bin/sh\n{first}\nexec {shutil.which(program)} "$@"\n')
        script.chmod(0o755)

    def submissions(self):
        lines = (self.folder / "submissions").read_text().splitlines()
        return [line for line in lines if "--partition=urgent" not in line]

    def stop(self):
        if self.prefix:
            self.call("scancel", "--user=root")
        for daemon in reversed(self.daemons):
            daemon.terminate()
            daemon.wait()


@pytest.fixture
def slurm():
    if os.geteuid():
        pytest.skip("starting Slurm needs root")
    if " " in sys.executable:
        pytest.skip("Snakemake's job scripts cannot use a Python whose path has a space")
    if missing := [name for name in PROGRAMS if not shutil.which(name, path=SEARCHED)]:
        pytest.skip(f"needs {missing[0]}: apt-get install slurm-wlm munge iproute2")
    with tempfile.TemporaryDirectory() as folder:  # pytest's paths are too long for a socket
        cluster = Slurm(Path(folder))
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()
