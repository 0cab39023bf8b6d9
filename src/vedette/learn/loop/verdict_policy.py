"""The verdict policy: a PPO head that keeps or suppresses each alert of the frozen detectors.

Alerts are independent, so this is a contextual bandit. Verdicts are the rewards, and simulated
attacks are rehearsed as if they had been confirmed. Outside the reach of every false verdict the
policy is not asked, so whatever it has never been told about is kept.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from vedette.config.learning import Tuning
from vedette.features.behaviour.catalogue import Matrix
from vedette.learn import progress
from vedette.learn.loop.caution import CONFIDENCE, FAMILY, Belief, Judged, Resemblance, Ruler, nines
from vedette.learn.loop.networks import seeded
from vedette.learn.neural.graphs import graph_of
from vedette.learn.neural.layers import dense
from vedette.learn.neural.ppo import PPOAgent, PPOSettings

KEEP, SUPPRESS = 0, 1
_ROLLOUT = 512
_NEARBY = 1.5**2  # attacks further than this from every verdict teach nothing
_JITTER = 0.6  # of a verdict's reach: the same habit differs a little on the next host


class VerdictPolicy(nn.Module):
    def __init__(self, resemblance: Resemblance, width: int, hidden: int) -> None:
        super().__init__()
        self.resemblance = resemblance
        self.actor, self.critic = (dense([width, hidden, outputs]) for outputs in (2, 1))
        last = self.actor[-1]
        assert isinstance(last, nn.Linear)
        nn.init.zeros_(last.weight)
        last.bias.data = torch.tensor([1.0, -1.0])  # it starts by keeping everything

    def states(self, alerts: Tensor) -> Tensor:
        """The features, how sure the detector and the gate are, and last the nearest verdict."""
        ruler = self.resemblance.ruler
        features = ruler(alerts[:, :FAMILY]) / ruler.spread
        distance = self.resemblance(alerts).amin(1, keepdim=True).clamp(0, 4)
        return torch.cat([features, nines(alerts[:, CONFIDENCE:]) / 2, distance], 1)

    def forward(self, alerts: Tensor) -> Tensor:
        states = self.states(alerts)
        suppress = self.actor(states).softmax(1)[:, SUPPRESS:] * (states[:, -1:] < 1).float()
        return torch.cat([1 - suppress, suppress], 1)


def train_verdicts(
    beliefs: Sequence[Belief],
    confirmed: Sequence[Judged],
    attacks: Matrix,
    ruler: Ruler,
    tuning: Tuning,
    seed: int,
) -> tuple[bytes, dict[str, float]]:
    """Give the policy as a graph over `alert_rows`, and the diagnostics of its last update."""
    with seeded(seed):
        policy = VerdictPolicy(Resemblance(ruler, beliefs), attacks.shape[1], tuning.hidden)

        def states_of(alerts: Matrix) -> Tensor:
            parts = torch.split(torch.tensor(alerts), 1024)
            return torch.cat([policy.states(part) for part in parts])

        sizes = torch.tensor([len(belief.judged.alerts) for belief in beliefs])
        harmless = states_of(np.concatenate([belief.judged.alerts for belief in beliefs]))
        shares = (1 / sizes).repeat_interleave(sizes)  # every verdict has one vote
        reaches = torch.tensor([belief.reach for belief in beliefs]).repeat_interleave(sizes)
        hostile = states_of(np.concatenate([attacks, *(judged.alerts for judged in confirmed)]))
        nearness = (hostile[:, -1] < _NEARBY) + 0.005

        settings = PPOSettings(
            learning_rate=tuning.learning_rate,
            entropy=tuning.entropy,
            final_entropy=0,
            batch_size=tuning.batch_size,
            reward_scale=1,
        )
        agent, half = PPOAgent(policy.actor, policy.critic, settings), _ROLLOUT // 2
        false = torch.arange(_ROLLOUT) < half
        for round in range(tuning.rounds):
            drawn = torch.multinomial(shares, half, replacement=True)
            attacking = hostile[torch.multinomial(nearness, half, replacement=True)]
            states = torch.cat([_jittered(harmless[drawn], reaches[drawn], ruler), attacking])
            actions, log_chances = agent.act(states)
            suppressed = actions == SUPPRESS
            rewards = suppressed * torch.where(false, 1, -tuning.loss_cost)
            diagnostics = agent.learn(states, actions, rewards, log_chances, round / tuning.rounds)
            progress.advance(round / tuning.rounds)
    return graph_of(policy, attacks.shape[1], "features", "probabilities"), diagnostics


def _jittered(states: Tensor, reaches: Tensor, ruler: Ruler) -> Tensor:
    share = torch.rand(len(states), 1)
    units = torch.cat([1 / ruler.spread, torch.ones(3)])
    moved = states + torch.randn_like(states) * units * share * _JITTER * reaches[:, None]
    moved[:, -1:] = share**2
    return moved
