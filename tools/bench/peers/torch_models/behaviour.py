"""Models on the behaviour log. Histories lie end to end, without padding."""

from argparse import Namespace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

import readers
from readers import Examples
from torch_models.parts import Batch, Model, Table, mlp, owners


def with_history(table: Table, batch: Batch, fields: list[int]) -> Tensor:
    """The history's mean, and then those fields."""
    history, ones = (batch["own_history"], batch["own_history_lengths"]), torch.ones_like(batch["own_history_lengths"])
    return table.means([history, *((batch["ids"][:, field], ones) for field in fields)])


class Din(Model):
    reader, batch_size, passes, rate = readers.behaviour, 256, 2, 0.002

    def __init__(self, data: Examples, args: Namespace) -> None:
        super().__init__()
        self.items, self.context = Table(data.id_count, 32, args, 0.05), Table(data.id_count, 16, args, 0.05)
        self.attention = mlp(128, 36, 1, activation=nn.SiLU)
        nn.init.ones_(self.attention.get_parameter("2.bias"))
        self.mlp = mlp(3 * 32 + 48, 200, 80, 1, activation=nn.SiLU)

    def forward(self, batch: Batch) -> Tensor:
        owner = owners(batch["history_lengths"])
        rows = self.items(torch.cat([batch["history"], batch["ids"][:, 3]]))
        seen, shown = rows.split([len(owner), len(batch["ids"])])
        target = shown.index_select(0, owner)
        weights = self.attention(torch.cat([seen, target, seen - target, seen * target], 1))
        interest = torch.zeros_like(shown).index_add(0, owner, weights * seen)
        context = self.context(batch["ids"][:, :3]).flatten(1)
        return self.mlp(torch.cat([interest, shown, interest * shown, context], 1))[:, 0]

    def loss(self, batch: Batch) -> Tensor:
        return F.binary_cross_entropy_with_logits(self(batch), batch["label"][:, 0])


class Mmoe(Model):
    reader, batch_size, passes, rate = readers.behaviour, 256, 2, 0.002

    def __init__(self, data: Examples, args: Namespace) -> None:
        super().__init__()
        self.table = Table(data.id_count, 16, args, 0.05)
        self.experts_and_gates = nn.Linear(82, 4 * 128 + 2 * 4)
        self.towers = nn.ModuleList(mlp(128, 64, 1) for _ in range(2))

    def forward(self, batch: Batch) -> Tensor:
        features = torch.cat([with_history(self.table, batch, [0, 1, 2, 3]).flatten(1), batch["dense"]], 1)
        experts, gates = self.experts_and_gates(features).split([4 * 128, 2 * 4], 1)
        mixed = gates.unflatten(1, (2, 4)).softmax(2) @ experts.relu().unflatten(1, (4, 128))
        return torch.cat([tower(mix) for tower, mix in zip(self.towers, mixed.unbind(1))], 1)

    def loss(self, batch: Batch) -> Tensor:
        return 2 * super().loss(batch)


class TwoTower(Model):
    reader, batch_size, passes = readers.behaviour, 256, 3

    def __init__(self, data: Examples, args: Namespace) -> None:
        super().__init__()
        self.table = Table(data.id_count, 64, args, 0.05, deviation=0.05)
        # Ids that only the test set has read as zeros, as ours do.
        seen = np.concatenate([data.columns["ids"].ravel(), data.lists["own_history"].take(np.arange(len(data)))[0]])
        self.table.weight.data[torch.tensor(np.bincount(seen, minlength=data.id_count) == 0)] = 0
        self.user, self.item = mlp(128, 256, 64, activation=nn.Tanh), mlp(129, 256, 64, activation=nn.Tanh)

    def towers(self, batch: Batch) -> tuple[Tensor, Tensor]:
        user, item = with_history(self.table, batch, [0, 1, 3]).flatten(1).chunk(2, 1)
        return 10 * F.normalize(self.user(user)), F.normalize(self.item(torch.cat([item, batch["log_price"]], 1)))

    def forward(self, batch: Batch) -> Tensor:
        return torch.linalg.vecdot(*self.towers(batch))

    def loss(self, batch: Batch) -> Tensor:
        (user, item), ids, clicked = self.towers(batch), batch["ids"][:, 3], batch["label"][:, 0].nonzero()[:, 0]
        same = (ids[clicked, None] == ids).scatter_(1, clicked[:, None], False)
        scores = (user.index_select(0, clicked) @ item.T).masked_fill(same, -torch.inf)
        return F.cross_entropy(scores, clicked, reduction="sum") / len(ids)


MODELS: dict[str, type[Model]] = {"din": Din, "mmoe": Mmoe, "two_tower": TwoTower}
