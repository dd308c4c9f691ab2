"""A site's own rules for what it takes part in. Nothing that the server sends changes them."""

import json
import textwrap
import tomllib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, StrictBool, StrictFloat, StrictInt, ValidationError, model_validator

from camdot.common.errors import SettingsError
from camdot.common.protocol.records import Record

POLICY_FILE = "policy.toml"


class Policy(Record):
    roles: tuple[Literal["source", "target"], ...] = Field(
        ("source", "target"),
        description="What this site may be in a study. By default both or, with epsilon, a source.",
        examples=[["source"]],
    )
    targets: tuple[str, ...] | None = Field(
        None,
        description="The sites that it serves as a source. By default, all on the roster.",
        examples=[["A", "B"]],
    )
    least_rows: StrictInt = Field(
        1, ge=1, description="With fewer rows than this, it takes no part.", examples=[100]
    )
    least_class_size: StrictInt = Field(
        1,
        ge=1,
        description="As a source, it holds back every class with fewer rows than this.",
        examples=[10],
    )
    most_components: StrictInt | None = Field(
        None,
        ge=1,
        description="Its summary and its rows leave with at most this many components.",
        examples=[32],
    )
    means_of: StrictInt | None = Field(
        None,
        ge=1,
        description="Rows leave as means of this many or more. By default 10, or 1 for wide data.",
        examples=[20],
    )
    experts: StrictBool | None = Field(
        None,
        description="Whether a table's source sends the target two models of its own. By default "
        "it does, unless most_components is set.",
        examples=[False],
    )
    epsilon: StrictFloat | None = Field(
        None,
        ge=0.001,
        le=50,
        description="As a source, it sends only a noisy release, with this differential privacy "
        "for each row in each study.",
        examples=[1.0],
    )
    delta: StrictFloat = Field(
        1e-6,
        ge=1e-15,
        le=1e-3,
        description="With epsilon: the chance that the guarantee fails, in each study.",
        examples=[1e-6],
    )
    total_epsilon: StrictFloat | None = Field(
        None,
        gt=0,
        description="With epsilon: what all studies may spend together. By default, one study's.",
        examples=[5.0],
    )

    @model_validator(mode="before")
    @classmethod
    def _default_roles(cls, rules: Any) -> Any:
        # What a target sends is not covered by the budget.
        return {"roles": ("source",), **rules} if rules.get("epsilon") is not None else rules

    @model_validator(mode="after")
    def _check_budget(self) -> Self:
        if self.epsilon is None:
            for rule in sorted(self.model_fields_set & {"delta", "total_epsilon"}):
                raise ValueError(f"{rule} protects nothing by itself. Add: {_example('epsilon')}")
        elif (self.total_epsilon or self.epsilon) < self.epsilon:
            raise ValueError("total_epsilon is less than epsilon, which one study costs")
        return self

    @classmethod
    def read(cls, kit: Path) -> Self:
        return cls.from_file(kit / POLICY_FILE)

    @classmethod
    def from_file(cls, path: Path) -> Self:
        try:
            return cls.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
        except FileNotFoundError:
            raise SettingsError(f"{path} is missing. An empty file means the defaults.") from None
        except ValidationError as error:
            fault = error.errors()[0]
            if not fault["loc"]:
                raise SettingsError(f"{path}: {fault['ctx']['error']}") from None
            rule = str(fault["loc"][0])
            advice = f"The rules are {', '.join(cls.model_fields)}."
            if rule in cls.model_fields:
                advice = f"Write it as in: {_example(rule)}"
            raise SettingsError(f"{path}: {rule}: {fault['msg']}. {advice}") from None
        except ValueError as error:
            raise SettingsError(f"{path} is not TOML in UTF-8: {error}") from None

    @property
    def is_private(self) -> bool:
        return self.epsilon is not None

    @property
    def sends_experts(self) -> bool:
        # An expert shows all columns, which a limit on components was chosen to prevent.
        return self.most_components is None if self.experts is None else self.experts

    def serves(self, target: str) -> bool:
        return "source" in self.roles and (self.targets is None or target in self.targets)


def policy_template() -> str:
    """A policy file with an example of every rule, switched off."""
    rules = [
        f"{textwrap.indent(textwrap.fill(str(field.description), 98), '# ')}\n# {_example(name)}\n"
        for name, field in Policy.model_fields.items()
    ]
    heading = "# This site's rules. To use one, remove its '#', and restart `camdot client`.\n"
    return "\n".join([heading, *rules])


def _example(rule: str) -> str:
    return f"{rule} = {json.dumps((Policy.model_fields[rule].examples or [])[0])}"
