"""Text encoders, by Hugging Face name or folder."""

from collections.abc import Sequence
from functools import lru_cache
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.errors import InputError, MissingExtraError

BERT, BERTWEET = "google-bert/bert-base-uncased", "vinai/bertweet-base"
# BERTweet's limit, and ample for a post.
_TOKENS, _CHARACTERS, _BATCH = 128, 4000, 64
_loading = Lock()


def default_encoder(platform: str) -> str:
    return BERTWEET if platform == "twitter" else BERT


@lru_cache(maxsize=2)
def _load(name: str) -> tuple[Any, Any]:
    try:
        import torch  # noqa: F401
        from transformers import AutoModel, AutoTokenizer
    except ImportError:
        raise MissingExtraError("Encoding the text of posts", "text") from None
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        return tokenizer, AutoModel.from_pretrained(name, trust_remote_code=False).eval()
    except (OSError, ValueError) as error:
        raise InputError(
            f"The encoder '{name}' cannot be loaded: {str(error).splitlines()[0][:200]} "
            "Give a Hugging Face name or a folder, as in --encoder reddit=NAME."
        ) from None


def encode(texts: Sequence[str], name: str) -> NDArray[np.float16]:
    """For each text, the mean of its tokens' vectors in the last layer."""
    with _loading:
        tokenizer, model = _load(name)
    import torch

    parts = []
    for first in range(0, len(texts), _BATCH):
        batch = [text[:_CHARACTERS] for text in texts[first : first + _BATCH]]
        with _loading:  # A tokenizer cannot be shared between threads.
            tokens = tokenizer(
                batch, padding=True, truncation=True, max_length=_TOKENS, return_tensors="pt"
            )
        with torch.inference_mode():
            mask = tokens["attention_mask"][..., None]
            vectors = (model(**tokens).last_hidden_state * mask).sum(dim=1) / mask.sum(dim=1)
        parts.append(vectors.half().numpy())
    return np.vstack(parts)
