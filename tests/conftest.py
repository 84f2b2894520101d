import os
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["SLURM_CONF"] = str(Path(__file__).parent / "cluster" / "nowhere.conf")
