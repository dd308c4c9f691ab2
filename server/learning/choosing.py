"""The steps that choose a recipe. The uploads suggest a default, and stand-ins may overrule it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from camdot.common.models.rows import Labelled
from camdot.common.protocol.outcome import Centring, Choice, Reason, Shares, Topic
from camdot.server.learning.experts.base import Geometry
from camdot.server.learning.margins import CLEAR_GAIN, HUGE_GAIN, NO_LOSS, Margin
from camdot.server.learning.recipe import Recipe
from camdot.server.learning.stand_ins import KERNEL_ROWS, make_stand_ins
from camdot.server.learning.state import Learning

_FEWEST_COMPONENTS = 16
_COMPONENTS_PER_CLASS = 3
_LEADING_VARIANCE = 0.7
_HARMLESS_VARIANCE = 0.1
_REMOTE = 1.35
_VARIED_SHARES = 0.02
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
    """Measure how far off the sources' centre the target lies, beside the stand-ins."""
    recipe, shifts = state.recipe, []
    target = state.target[:, : recipe.components]
    for stand_in in state.stand_ins.members:
        sites, held = stand_in.teacher(recipe).sites, stand_in.held.rows[:, : recipe.components]
        shifts.append([sites.unexplained_shift(target), sites.unexplained_shift(held)])
    own, usual = np.transpose(shifts)
    state.is_shifted = bool(own.mean() > max(_LEAST_SHIFT, _UNUSUAL_SHIFT * usual.max()))
    # Any real site is unlike held-out rows, and sicker patients lie beyond the sources' sick.
    is_plain = state.stand_ins.are_other_sites or sites.overshoot(target) > _OVERSHOOT
    state.has_offset = state.is_shifted and is_plain


def choose_expert(state: Learning) -> None:
    recipes, margins = {state.recipe.expert.name: state.recipe}, {}
    for expert in state.experts:
        width = state.geometry.components if expert.is_local else state.target.shape[1]
        recipes[expert.name] = Recipe(expert, width)
        margins[expert.name] = expert.margin(state.geometry)
    _choose(state, "classifier", recipes, margins)


def choose_alignment(state: Learning) -> None:
    if not state.stand_ins.are_other_sites:
        value = state.recipe.centring
        return state.choices.append(Choice(topic="alignment", value=value, reason="untested"))
    # Where class shares vary from site to site, centring is easily misled.
    variance = state.stand_ins.members[0].teacher(state.recipe).sites.share_variance
    margin = NO_LOSS if variance > _VARIED_SHARES else CLEAR_GAIN
    recipes = {str(centring): replace(state.recipe, centring=centring) for centring in Centring}
    _choose(state, "alignment", recipes, {Centring.NONE: HUGE_GAIN if state.is_shifted else margin})


def choose_class_shares(state: Learning) -> None:
    """With a single source, the predicted shares of a remote target cannot be trusted."""
    if state.stand_ins.are_other_sites:
        return
    recipe, (stand_in,) = state.recipe, state.stand_ins.members
    teacher = stand_in.teacher(recipe)
    sites = teacher.label(state.target[:_TARGET_ROWS], recipe), stand_in.labelling(recipe)
    own, usual = (teacher.remoteness(site) + 1e-3 for site in sites)
    reason: Reason = "near_target"
    if own > _REMOTE * usual:
        state.recipe, reason = replace(recipe, shares=Shares.LIKE_SOURCES), "remote_target"
    shares = state.recipe.shares
    state.choices.append(
        Choice(topic="class_shares", value=shares, reason=reason, figure=own / usual)
    )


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
