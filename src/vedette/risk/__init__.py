"""Risk of hosts, subnets, areas and the network, from incidents.

- Every score is 1 - exp(-pressure), so it lies between 0 and 1 and more trouble never lowers it.
- A host's pressure is the sum, over families, of danger times the decayed weight of incidents.
- Each higher level weighs its members by importance. The heaviest counts in full, so quiet
  neighbours cannot average an attack away; the k-th counts 1/k², so noise cannot pile up.
- Danger and importance come from pairwise judgements, by the analytic hierarchy process.
"""

from vedette.risk.model import RiskModel, assess
from vedette.risk.scores import Level, Part, RiskPicture, Score, roll_up

__all__ = ["Level", "Part", "RiskModel", "RiskPicture", "Score", "assess", "roll_up"]
