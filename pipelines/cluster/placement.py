"""Where and as whom a job runs, checked as Kubernetes would check its pods.

The operator's resource takes any text, and a pod that it then cannot create fails out of sight.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version

from windthrow.engine.errors import InputError

_LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
_DOMAIN = rf"(?=.{{1,253}}$){_LABEL}(\.{_LABEL})*"
_WORD = r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
_LOWER = "lower-case letters, digits and hyphens"
# A CronJob's name has one character less than the operator allows a cluster's.
_JOB_NAME = r"[a-z]([a-z0-9-]{0,50}[a-z0-9])?"
_TAINT = rf"({_LABEL}(\.{_LABEL})*/)?{_WORD}(={_WORD})?"
_IMAGE = r"([\w.-]+(:\d+)?/)?[a-z0-9][a-z0-9._/-]*(:\w[\w.-]{0,127})?(@sha256:[0-9a-f]{64})?"
_SCHEDULE = r"@(yearly|annually|monthly|weekly|daily|hourly)|[\w*/,?-]+( [\w*/,?-]+){4}"


@dataclass(frozen=True, kw_only=True)
class Placement:
    name: str
    image: str
    namespace: str
    service_account: str
    secrets: Sequence[str]
    tolerate: Sequence[str]
    schedule: str | None

    def __post_init__(self) -> None:
        _require("name", self.name, _JOB_NAME, f"at most 52 {_LOWER}, starting with a letter")
        _require("namespace", self.namespace, _LABEL, f"at most 63 {_LOWER}")
        _require("service account", self.service_account, _DOMAIN, _LOWER)
        _require("image", self.image, _IMAGE, "the form REGISTRY/windthrow:TAG")
        for taint in self.tolerate:
            _require("taint", taint, _TAINT, "KEY or KEY=VALUE")
        if self.schedule is not None:
            _require("schedule", self.schedule, _SCHEDULE, "five cron fields, such as '0 6 * * *'")
        if not all(re.fullmatch(_DOMAIN, secret) for secret in self.secrets):
            # It is not shown, since it may be the credential itself.
            raise InputError(f"A secret is given by the name of a Kubernetes Secret: {_LOWER}.")
        tag = re.search(r":v?(\d+\.\d+\.\d+)(-[\w.-]*)?(@|$)", self.image)
        if tag and tag[1] != version("windthrow"):
            raise InputError(
                f"The image {self.image} is tagged {tag[1]}, and this is windthrow "
                f"{version('windthrow')}. Build the image from this version, and tag it so."
            )


def _require(what: str, text: str, pattern: str, wanted: str) -> None:
    if not re.fullmatch(pattern, text, re.ASCII):
        raise InputError(f"The {what} {text[:80]!r} is not valid in Kubernetes. Use {wanted}.")
