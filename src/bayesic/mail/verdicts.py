"""From the odds of spam to a verdict."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from bayesic.messages import BayesicError

# Losing a good message costs as much as this many spams let through. Calling a message spam then
# pays once p > COST_RATIO * (1 - p). Below that it is delivered: as ham if it more likely is.
COST_RATIO = 100
SPAM_CUTOFF = COST_RATIO / (COST_RATIO + 1)
HAM_CUTOFF = 0.5
# Mail servers and users' rules expect spam from this score up.
REQUIRED = 5.0


class Verdict(NamedTuple):
    name: Literal["spam", "ham", "unsure"]
    p_spam: float
    score: float


UNSURE = Verdict("unsure", 0.5, 0.0)


@dataclass(frozen=True)
class Cutoffs:
    spam: float = SPAM_CUTOFF
    ham: float = HAM_CUTOFF

    def __post_init__(self) -> None:
        if not (0 <= self.ham <= self.spam < 1 and self.spam > 0):
            raise BayesicError(
                f"The cut-offs are {self.ham} for ham and {self.spam} for spam. They must be "
                "probabilities, with spam's between 0 and 1 and ham's no higher."
            )

    def verdict(self, log_odds: float) -> Verdict:
        """The score is the log odds, shifted so that the spam cut-off lies at `REQUIRED`."""
        odds = math.exp(-abs(log_odds))
        p = (1 if log_odds >= 0 else odds) / (1 + odds)
        score = round(log_odds - math.log(self.spam / (1 - self.spam)) + REQUIRED, 1)
        if p >= self.spam:
            return Verdict("spam", p, score)
        # Clients compare the rounded score with the threshold themselves.
        return Verdict("ham" if p < self.ham else "unsure", p, min(score, REQUIRED - 0.1))
