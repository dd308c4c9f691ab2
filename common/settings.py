"""A study's options, declared once for the command line, the Python API and the docs."""

import argparse
from numbers import Real
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator

from camdot.common.errors import SettingsError
from camdot.common.protocol.records import Record

Head = Literal["anomaly", "open-set"]
DEFAULT_RECALL = 0.8


def _option(default: Any, metavar: str, description: str, **limits: Any) -> Any:
    return Field(default, title=metavar, description=description, **limits)


class StudySettings(Record):
    """What the target asks for. The server sees these."""

    sources: int | None = _option(
        None, "N", "use the best N sources (default: the server decides)", ge=1
    )
    min_relevance: float | None = _option(
        None,
        "B",
        "use the sources whose mutual information is at least a share B of the best one's",
        ge=0,
        le=1,
    )
    head: tuple[Head, ...] = _option(
        (), "HEAD", "add the anomaly or open-set head; give it twice for both"
    )
    false_alarm_rate: float = _option(
        0.05, "RATE", "the share of ordinary rows that a head may flag", gt=0, lt=0.5
    )
    seed: int = _option(0, "N", "the same seed gives the same result on the CPU", ge=0, lt=2**32)
    device: str = _option(
        "auto",
        "D",
        "where to train: auto (a GPU where there is one), cpu, cuda or cuda:N",
        pattern=r"^(auto|cpu|cuda(:\d{1,3})?)$",
    )

    @field_validator("head", mode="before")
    @classmethod
    def _accept_one_head(cls, head: Any) -> Any:
        return (head,) if isinstance(head, str) else head or ()


class Wanted(Record):
    """A class to search for. Unlike the settings, its name stays at the target."""

    find: str
    recall: float


def make_wanted(find: Any, recall: Any) -> Wanted | None:
    if find is None:
        if recall is not None:
            raise SettingsError("--recall is the share of a class to find; add --find CLASS")
        return None
    recall = DEFAULT_RECALL if recall is None else recall
    if not isinstance(recall, Real) or not 0 < float(recall) <= 1:
        raise SettingsError(
            f"--recall must be a share above 0, up to 1, such as 0.8, not {recall!r}"
        )
    return Wanted(find=str(find), recall=float(recall))


def make_settings(**options: Any) -> StudySettings:
    try:
        return StudySettings(**options)
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        if name not in StudySettings.model_fields:
            known = ", ".join(StudySettings.model_fields)
            raise SettingsError(f"there is no option {name!r}; the options are {known}") from None
        problem = first["msg"]
        if first["type"] == "string_pattern_mismatch":
            problem = f"it says {StudySettings.model_fields[name].description}"
        raise SettingsError(f"{_flag(name)} {first['input']!r} is not allowed: {problem}") from None


def check_normal(normal: object, settings: StudySettings) -> None:
    if normal is not None and "anomaly" not in settings.head:
        raise SettingsError(
            "--normal is data for the anomaly head; give --head the value 'anomaly'"
        )


def add_study_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("study options")
    for name, field in StudySettings.model_fields.items():
        group.add_argument(
            _flag(name),
            metavar=field.title,
            help=option_help(name),
            action="append" if field.default == () else "store",
        )


def option_help(name: str) -> str:
    field = StudySettings.model_fields[name]
    default = "" if field.default in (None, ()) else f" (default: {field.default})"
    return f"{field.description}{default}"


def study_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The study options that were given on a command line, for `make_settings`."""
    given = {name: getattr(arguments, name) for name in StudySettings.model_fields}
    return {name: value for name, value in given.items() if value is not None}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
