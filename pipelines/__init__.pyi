from .modelling.evaluation import evaluate as evaluate
from .modelling.evaluation import load_evaluation as load_evaluation
from .modelling.prediction import predict as predict
from .modelling.training import load_model as load_model
from .modelling.training import train as train
from .nights.ingest import ingest_lights as ingest_lights
from .records.api import outages as outages
from .runtime.summary import collect as collect
