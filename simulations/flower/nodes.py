"""CAMDOT's ClientApp for simulated nodes, which keep nothing between messages but their state."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from flwr.app import Context, Message, RecordDict

from camdot.client.privacy.keyring import Keyring
from camdot.client.privacy.ledger import Book, Ledger
from camdot.client.results.study_result import StudyResult
from camdot.client.roles.app import build_client_app
from camdot.client.roles.site import Site
from camdot.common.errors import CamdotError
from camdot.simulations.flower.quiet_ray import confine_ray
from camdot.simulations.flower.study_file import load_plan
from camdot.simulations.runtime.plan import Plan, stop_study

# Flower imports this module before it starts Ray.
confine_ray()

# Workers take turns at all the sites, so each holds only the data that it used last.
_read = lru_cache(maxsize=2)(Plan.read)
_read_normal = lru_cache(maxsize=1)(Plan.read_normal)


def _site_for(context: Context) -> Site:
    plan, role = _plan_and_role(context)
    name, secret = role["site"], role["secret"]

    def on_error(site: str, error: Exception) -> None:
        with _noting_error(role):
            stop_study(site, error)

    def save(book: Book) -> None:
        role["ledger"] = book.to_bytes()

    site = Site(
        _keyrings(plan, secret)[name],
        partial(_read, plan, name),
        on_error,
        plan.policies[name],
        ledger=Ledger(Book.from_bytes(role["ledger"]) if "ledger" in role else None, save),
    )
    if name == plan.target:
        submission = site.submit(
            plan.settings, _read_normal(plan), plan.wanted, _derive(secret, "id").hex()[:32]
        )
        submission.result.add_done_callback(partial(_save, plan, role))
    return site


app = build_client_app(_site_for)


@app.query("role")
def _exchange_role(message: Message, context: Context) -> Message:
    """Take note of what the message holds, and reply with the site's warnings and first error."""
    context.state.config_records.setdefault("role", message.content.config_records["role"])
    plan, role = _plan_and_role(context)
    role.update(message.content.config_records["role"])
    if "warnings" not in role:
        with _noting_error(role):
            role["warnings"] = plan.source_warnings(role["site"], _read(plan, role["site"]))
            role["unmatched"] = [" ".join(pair) for pair in _read(plan, role["site"]).unmatched]
            if role["site"] == plan.target:
                _read_normal(plan)
    return Message(RecordDict({"role": role}), reply_to=message)


def _plan_and_role(context: Context) -> tuple[Plan, Any]:
    return load_plan(str(context.run_config["study"])), context.state["role"]


def _save(plan: Plan, role: Any, done: Future[StudyResult]) -> None:
    with _noting_error(role):
        result = done.result()
        assert plan.out is not None
        replace(result, data_warnings=(*result.data_warnings, *role["warnings"])).save(plan.out)
        role["saved"] = True


@contextmanager
def _noting_error(role: Any) -> Iterator[None]:
    try:
        yield
    except (CamdotError, OSError) as error:
        role.setdefault("error", str(error))


@lru_cache(maxsize=1)
def _keyrings(plan: Plan, secret: bytes) -> dict[str, Keyring]:
    keys = {n: Ed25519PrivateKey.from_private_bytes(_derive(secret, f"/{n}")) for n in plan.names}
    roster = {name: key.public_key() for name, key in keys.items()}
    return {name: Keyring(name, _derive(secret, "seal"), key, roster) for name, key in keys.items()}


def _derive(secret: bytes, purpose: str) -> bytes:
    return hashlib.blake2s(purpose.encode(), key=secret).digest()
