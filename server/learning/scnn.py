"""The S-CNN loop: pseudo-label the target, train on source and target batches, and repeat."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import nn

from camdot.common.devices import on
from camdot.common.models.adam import Adam
from camdot.common.models.alignment import Alignment, height
from camdot.common.models.layers import initialise
from camdot.common.models.network import SCNN
from camdot.common.models.rows import Labelled
from camdot.common.progress import progress

_ROUNDS = 4
_BATCH_ROWS = (128, 1024)
_STEPS = (80, 1500)
# Rows that were drawn from one group repeat each other.
_EPOCHS, _DRAWN_EPOCHS = 4, 1
# A few inputs need many bends, which take longer to learn.
_LEAST_STEPS_BY_WIDTH = {8: 360, 32: 120}
_WARM_UP_STEPS = 10
_LEARNING_RATE = 0.02
_WEIGHT_DECAY = 0.05
_SMOOTHING = 0.02
# Adam's steps suit inputs of about this length.
_INPUT_LENGTH = 3.5
_INPUT_LAYERS = ("softmax.weight", "lift.weight")


def train_scnn(
    sources: Sequence[Labelled],
    alignments: Sequence[Alignment],
    target: np.ndarray,
    teacher_logits: np.ndarray,
    *,
    own_vote: float,
    seed: int,
    device: torch.device,
    convolutional: bool = True,
) -> dict[str, np.ndarray]:
    """Return the weights for a `Classifier` of aligned rows. The target's are aligned already.

    The target's first pseudo-labels come from `teacher_logits`. After each round the network's
    softmax gives new ones, with the share `own_vote` of the say. Without `convolutional`, only
    the linear softmax is trained.
    """
    classes = np.concatenate([source.classes for source in sources])
    n_source, width, n_classes = len(classes), target.shape[1], teacher_logits.shape[1]
    generator = torch.Generator().manual_seed(seed)
    scnn = SCNN(width, n_classes)
    initialise(scnn, generator, device)
    network = scnn if convolutional else scnn.softmax

    gain = input_gain(width)
    aligned = (a.apply(on(device, s.rows), torch) for s, a in zip(sources, alignments, strict=True))
    rows = torch.cat([*aligned, on(device, target)]).mul_(gain)
    teacher = on(device, teacher_logits)
    known = torch.eye(n_classes, device=device)[torch.from_numpy(classes).to(device)]
    wanted = torch.cat([known, teacher.softmax(1)])
    epochs = _EPOCHS if sources[0].groups is None else _DRAWN_EPOCHS
    batches = _batches(n_source, len(target), width, epochs, generator).to(device)
    steps = len(batches)
    relabel_at = {steps * turn // _ROUNDS for turn in range(1, _ROUNDS)}

    optimiser = optimiser_for(network.parameters())
    with torch.enable_grad():
        for step in progress(range(steps), "Train"):
            if step in relabel_at:
                with torch.no_grad():
                    own = network(rows[n_source:])
                    wanted[n_source:] = ((1 - own_vote) * teacher + 2 * own_vote * own).softmax(1)
            batch = batches[step]
            losses = nn.functional.cross_entropy(
                network(rows.index_select(0, batch)),
                wanted.index_select(0, batch),
                label_smoothing=_SMOOTHING,
                reduction="none",
            )
            on_source, on_target = losses.view(2, -1).mean(dim=1)
            # Pseudo-labels count for more as they improve.
            optimiser.step(on_source + min(1, 2 * step / steps) * on_target, pace(step, steps))
    return {
        name: (weight * gain if name in _INPUT_LAYERS else weight).cpu().numpy()
        for name, weight in scnn.state_dict().items()
        if convolutional or name.startswith("softmax.")
    }


def input_gain(width: int) -> float:
    return _INPUT_LENGTH * (1 + height(width - 1) ** 2) ** 0.5


def optimiser_for(parameters: Iterable[torch.Tensor]) -> Adam:
    return Adam(parameters, weight_decay=_WEIGHT_DECAY, decoupled=True, beta2=0.95)


def pace(step: int, steps: int) -> float:
    """The learning rate: a short warm-up, a plateau, and a fall to zero."""
    return _LEARNING_RATE * min((step + 1) / _WARM_UP_STEPS, 1.5 * (1 - step / steps), 1)


def _batches(
    n_source: int, n_target: int, width: int, epochs: int, generator: torch.Generator
) -> torch.Tensor:
    """Row numbers for every step: source rows, then as many target rows."""
    size = int(np.clip(n_source // 200, *_BATCH_ROWS))
    steps = int(np.clip(epochs * max(n_source, 2 * n_target) / size, *_STEPS))
    steps = max([steps, *(least for most, least in _LEAST_STEPS_BY_WIDTH.items() if width <= most)])
    steps = min(steps, _WARM_UP_STEPS + n_source + n_target)

    def shuffled(n_rows: int) -> torch.Tensor:
        passes = [
            torch.randperm(n_rows, generator=generator) for _ in range(1 + steps * size // n_rows)
        ]
        return torch.cat(passes)[: steps * size].view(steps, size)

    return torch.cat([shuffled(n_source), n_source + shuffled(n_target)], dim=1)
