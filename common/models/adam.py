"""torch's Adam, through its function.

`torch.optim.Adam` imports torch's compiler. That measured 0.9 s, more than a small study takes.
"""

from collections.abc import Iterable
from typing import Any, cast

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    def __init__(
        self,
        parameters: Iterable[Tensor],
        *,
        weight_decay: float,
        decoupled: bool = False,
        beta2: float = 0.999,
    ) -> None:
        self.parameters = list(parameters)
        means, squares = ([torch.zeros_like(p) for p in self.parameters] for _ in range(2))
        self._state: Any = means, squares, [], [p.new_zeros(()) for p in self.parameters]
        self._options: dict[str, Any] = {
            "weight_decay": weight_decay,
            "decoupled_weight_decay": decoupled,
            "beta1": 0.9,
            "beta2": beta2,
            "eps": 1e-8,
            "fused": True,
            "amsgrad": False,
            "maximize": False,
        }

    def step(self, loss: Tensor, learning_rate: float) -> None:
        loss.backward()
        with torch.no_grad():
            gradients = [cast(Tensor, parameter.grad) for parameter in self.parameters]
            adam(self.parameters, gradients, *self._state, lr=learning_rate, **self._options)
        for parameter in self.parameters:
            parameter.grad = None
