from .records.api import outages as outages
from .runtime.summary import collect as collect
