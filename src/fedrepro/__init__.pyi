from fedrepro.api.results import Results as Results
from fedrepro.api.results import load_results as load_results
from fedrepro.api.running import run as run
from fedrepro.api.trained_run import TrainedRun as TrainedRun
from fedrepro.api.trained_run import load_run as load_run
from fedrepro.api.training import train as train
from fedrepro.engine.algorithm import Method as Method
from fedrepro.engine.algorithm import Optimiser as Optimiser
from fedrepro.engine.algorithm import Selector as Selector
from fedrepro.engine.client import Client as Client
from fedrepro.engine.correction import Step as Step
from fedrepro.engine.feedback import Feedback as Feedback
from fedrepro.engine.server import Server as Server
from fedrepro.engine.weights import average as average
from fedrepro.errors import InputError as InputError
from fedrepro.jobs.recorder import depends_on as depends_on
from fedrepro.selection.gp import fit_embeddings as fit_embeddings
from fedrepro.selection.gp import select_clients as select_clients
from fedrepro.semisupervised.base import SemiSupervised as SemiSupervised
from fedrepro.semisupervised.base import Update as Update
from fedrepro.semisupervised.thresholds import class_thresholds as class_thresholds
from fedrepro.semisupervised.thresholds import pseudo_labels as pseudo_labels
from fedrepro.semisupervised.thresholds import tail_classes as tail_classes
from fedrepro.settings import Settings as Settings

__version__: str
PUBLIC: dict[str, str]
