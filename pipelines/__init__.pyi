from .runtime.summary import collect as collect
