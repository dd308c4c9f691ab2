"""The steps that choose a recipe. The uploads suggest a default, and stand-ins may overrule it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from camdot.common.models.rows import Labelled
from camdot.common.protocol.outcome import Centring, Choice, Reason, Shares, Topic
from camdot.server.learning.experts.base import Geometry
from camdot.server.learning.margins import CLEAR_GAIN, HUGE_GAIN, LARGE_GAIN, NO_LOSS, Margin
from camdot.server.learning.recipe import Recipe
from camdot.server.learning.sites_model import VARIED_SHARES
from camdot.server.learning.stand_ins import KERNEL_ROWS, make_stand_ins
from camdot.server.learning.state import Learning

_FEWEST_COMPONENTS = 16
_COMPONENTS_PER_CLASS = 3
_LEADING_VARIANCE = 0.7
_HARMLESS_VARIANCE = 0.1
_NEAR, _REMOTE = 0.97, 1.35
_LEAST_SHIFT, _UNUSUAL_SHIFT = 0.1, 5.0
_OVERSHOOT = 2.0
_LINEAR_ROWS = 4_000
_TARGET_ROWS = 400
_SPECTRUM_SITES = 10


def hold_out_stand_ins(state: Learning) -> None:
    leading = _leading_components(state.sources, state.n_classes)
    state.geometry = Geometry(leading, state.purity)
    default = next(expert for expert in state.experts if expert.suits(state.geometry))
    state.recipe = Recipe(default, leading if default.is_local else state.target.shape[1])
    # An expert that is to displace a kernel must do so from the same rows.
    known_rows = KERNEL_ROWS if default.is_local else _LINEAR_ROWS
    state.stand_ins = make_stand_ins(state.sources, state.n_classes, known_rows)


def locate_target(state: Learning) -> None:
    """Measure how like the stand-ins the target is, which says how far to believe them."""
    recipe, distances, shifts = state.recipe, np.zeros(2), []
    for stand_in in state.stand_ins.members:
        teacher = stand_in.teacher(recipe)
        sites = teacher.label(state.target[:_TARGET_ROWS], recipe), stand_in.labelling(recipe)
        distances += [teacher.remoteness(site) + 1e-3 for site in sites]
        both = (rows[:, : recipe.components] for rows in (state.target, stand_in.held.rows))
        shifts.append(list(map(teacher.sites.unexplained_shift, both)))
    own, usual = np.transpose(shifts)
    state.is_shifted = bool(own.mean() > max(_LEAST_SHIFT, _UNUSUAL_SHIFT * usual.max()))
    if state.is_shifted and not state.stand_ins.are_other_sites:
        # Any real site is unlike held-out rows. Sicker patients also lie beyond the sources' sick.
        state.has_offset = (
            teacher.sites.overshoot(state.target[:, : recipe.components]) > _OVERSHOOT
        )
    else:
        state.has_offset = state.is_shifted
    state.remoteness, by_sites = distances[0] / distances[1], state.stand_ins.are_other_sites
    state.is_remote = not by_sites and state.remoteness > _REMOTE
    state.geometry = state.geometry._replace(target_is_near=by_sites and state.remoteness < _NEAR)


def choose_expert(state: Learning) -> None:
    recipes, margins = {state.recipe.expert.name: state.recipe}, {}
    for expert in state.experts:
        if margin := expert.margin(state.geometry):
            width = state.geometry.components if expert.is_local else state.target.shape[1]
            recipes[expert.name], margins[expert.name] = Recipe(expert, width), margin
    _choose(state, "classifier", recipes, margins)


def choose_components(state: Learning) -> None:
    counts = state.geometry.components, state.target.shape[1]
    _vary(state, "components", "components", dict.fromkeys(counts, LARGE_GAIN))


def choose_alignment(state: Learning) -> None:
    if not state.stand_ins.are_other_sites:
        value = state.recipe.centring
        return state.choices.append(Choice(topic="alignment", value=value, reason="untested"))
    # Where class shares vary from site to site, centring is easily misled.
    variance = state.stand_ins.members[0].teacher(state.recipe).sites.share_variance
    uncentred = NO_LOSS if variance > VARIED_SHARES else CLEAR_GAIN
    margins = {
        Centring.NONE: HUGE_GAIN if state.is_shifted else uncentred,
        Centring.FULL: LARGE_GAIN,
    }
    _vary(state, "alignment", "centring", margins)


def choose_class_shares(state: Learning) -> None:
    if state.stand_ins.are_other_sites:
        margins = dict.fromkeys((Shares.EQUAL, Shares.LIKE_SOURCES), LARGE_GAIN)
        return _vary(state, "class_shares", "shares", margins)
    # Rows held out from the same sites say nothing about how sites differ.
    shares = Shares.LIKE_SOURCES if state.is_remote else state.recipe.shares
    state.recipe = replace(state.recipe, shares=shares)
    reason: Reason = "remote_target" if state.is_remote else "near_target"
    choice = Choice(topic="class_shares", value=shares, reason=reason, figure=state.remoteness)
    state.choices.append(choice)


def _vary(state: Learning, topic: Topic, field: str, margins: Mapping[Any, Margin]) -> None:
    values = (getattr(state.recipe, field), *margins)
    recipes = {str(value): replace(state.recipe, **{field: value}) for value in values}
    _choose(state, topic, recipes, {str(value): margin for value, margin in margins.items()})


def _choose(
    state: Learning, topic: Topic, recipes: Mapping[str, Recipe], margins: Mapping[str, Margin]
) -> None:
    logits = {option: state.stand_ins.logits(recipe) for option, recipe in recipes.items()}
    state.recipe = recipes[state.choose(topic, logits, margins)]


def _leading_components(sources: Sequence[Labelled], n_classes: int) -> int:
    """Many weak components blur a kernel, unless they are very weak."""
    samples = [source.first(KERNEL_ROWS).rows for source in sources[:_SPECTRUM_SITES]]
    variances = np.sum([len(rows) * rows.var(axis=0) for rows in samples], axis=0) + 1e-30
    held = np.cumsum(variances) / variances.sum()
    fewest = max(_FEWEST_COMPONENTS, _COMPONENTS_PER_CLASS * n_classes)
    count = min(max(int(np.searchsorted(held, _LEADING_VARIANCE)) + 1, fewest), len(held))
    return count if held[count - 1] < 1 - _HARMLESS_VARIANCE else len(held)
