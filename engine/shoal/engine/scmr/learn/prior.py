"""The trained prior as it ships, and the context that it makes of a survey.

`make train` makes `prior.npz`. Its arrays are those of `NETWORK`, and two small networks that turn
a survey's figures into biases: one for a field's level, and one for the whole set. The first axis
of each is that of the members.
"""

import hashlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from shoal.engine.scmr.compare.network import MEMBERS, NETWORK
from shoal.engine.scmr.constants import ROUNDS
from shoal.engine.scmr.learn.sample import Sample
from shoal.engine.scmr.learn.survey import Survey, Surveyor
from shoal.engine.scmr.state import Floats, State

Arrays = Mapping[str, Any]
PATH = Path(__file__).with_name("prior.npz")


def bias_of(arrays: Arrays, name: str, figures: Any) -> Any:
    hidden = figures @ arrays[f"{name}_in"] + arrays[f"{name}_in_bias"]
    return (hidden * (hidden > 0)) @ arrays[f"{name}_out"] + arrays[f"{name}_out_bias"]


class Prior:
    def __init__(self, arrays: Arrays) -> None:
        self._members = [{name: arrays[name][at] for name in arrays} for at in range(MEMBERS)]
        self._network = np.zeros(MEMBERS, NETWORK)
        for name in NETWORK.names or ():
            self._network[name] = arrays[name]
        self.digest = hashlib.sha256(self._network.tobytes()).hexdigest()[:16]

    def install(self, s: State) -> None:
        s.network[:] = self._network

    def adopt(self, s: State, survey: Survey) -> None:
        """Makes the state's context that of a survey."""
        fields = s.context["fields"][:, : survey.fields.shape[1]]
        for at, arrays in enumerate(self._members):
            fields["bias"][..., at, :] = bias_of(arrays, "level", survey.fields)
            s.context["bias"][:, at] = bias_of(arrays, "set", survey.whole)
        fields["in_matches"], fields["by_chance"] = survey.in_matches, survey.by_chance
        s.context["match_rate"], s.context["nearest"] = survey.match_rate, survey.nearest

    def fit(self, s: State, sample: Sample, surveyor: Surveyor) -> Floats:
        """Surveys and judges in turn, and returns the last log-odds. It starts from no verdicts,
        so that an early mistake is not inherited."""
        self.adopt(s, surveyor.survey(None))
        for _ in range(ROUNDS):
            self.adopt(s, surveyor.survey(sample.odds(s)))
        return sample.odds(s)


@cache
def shipped() -> Prior:
    with np.load(PATH) as arrays:
        return Prior(dict(arrays))
