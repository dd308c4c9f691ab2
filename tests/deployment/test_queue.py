import time

import pytest
from deployment.marked import table

from camdot.client.data.reading import read
from camdot.client.privacy.keyring import generate_keyrings
from camdot.client.roles.app import build_client_app
from camdot.client.roles.site import Site
from camdot.common.deployment.board import Board
from camdot.common.protocol.messages import SignedStudy, Study
from camdot.common.settings import StudySettings
from camdot.server.app import _serve_next
from camdot.server.federation import queue as queue_module
from camdot.server.federation.queue import StudyQueue
from camdot.simulations.runtime.grid import InProcessGrid


def request(target, number, wait_for=0):
    study = Study(id=f"{number:032x}", target=target, settings=StudySettings(), wait_for=wait_for)
    return SignedStudy(study=study, signed_at=0, edition="", signature=b"")


def new_queue(board=None, online="ABC"):
    queue = StudyQueue(board or Board(), on_change=lambda _: None)
    queue.roster = list("ABC")
    queue.note_online(online)
    return queue


def offer(queue, site, *requests):
    queue.note_offers(site, requests, time.monotonic())


def progress(queue):
    return [entry.progress() for entry in queue.board.studies]


@pytest.fixture
def settled(monkeypatch):
    monkeypatch.setattr(queue_module, "_SETTLING_SECONDS", -1)


def test_a_study_that_waits_for_sources_holds_up_no_other(settled):
    queue = new_queue(online="AB")
    offer(queue, "A", request("A", 1, wait_for=2))
    offer(queue, "B", request("B", 2))
    assert queue.take() == (request("B", 2), 0)
    assert progress(queue) == ["queued: waiting for 2 sources, with 1 online", "running"]


def test_a_study_does_not_start_while_sites_are_still_arriving():
    queue = new_queue(online="AB")
    offer(queue, "A", request("A", 1))
    assert progress(queue) == ["queued: waiting briefly for the sites that are offline"]
    queue.note_online("ABC")
    assert progress(queue) == ["queued"]


def test_a_restart_keeps_the_order_and_counts_the_lost_start():
    before = new_queue()
    offer(before, "B", request("B", 1))
    offer(before, "A", request("A", 2))
    before.take()
    after = new_queue(before.board)
    offer(after, "A", request("A", 2))
    offer(after, "B", request("B", 1))
    assert [after.take(), after.take()] == [(request("B", 1), 1), (request("A", 2), 0)]


@pytest.mark.parametrize(("lost_starts", "end"), [(2, "done"), (3, "failed")])
def test_a_study_fails_once_it_has_been_cut_short_three_times(lost_starts, end):
    keyrings = generate_keyrings("ABC")
    sites = {name: Site(keyrings[name], lambda n=name: read(table(ord(n)))) for name in "ABC"}
    submission = sites["A"].submit(StudySettings())
    wanted, queue = keyrings["A"].sign(submission.study), new_queue()
    for _ in range(lost_starts):
        offer(queue, "A", wanted)
        queue.take()
        queue = new_queue(queue.board)
    offer(queue, "A", wanted)
    grid = InProcessGrid(build_client_app(lambda c: sites[c.node_config["site"]]), list(sites))
    _serve_next(grid, queue, deadline=600)
    assert progress(queue) == [end]
    told = str(submission.result.exception(timeout=0))
    assert ("cut short 3 times" in told) == (end == "failed")


def test_an_ended_study_returns_only_if_its_target_asks_afterwards():
    queue, wanted = new_queue(), request("A", 1)
    offer(queue, "A", wanted)
    queue.take()
    polled_meanwhile = time.monotonic()
    queue.finish(wanted, succeeded=False)
    queue.note_offers("A", [wanted], polled_meanwhile)
    assert progress(queue) == ["failed"]
    offer(queue, "A", wanted)
    assert queue.take() == (wanted, 1)


def test_a_revoked_sites_requests_are_dropped():
    queue = new_queue()
    offer(queue, "C", request("C", 1))
    queue.roster = list("AB")
    queue.note_online("AB")
    assert progress(queue) == ["withdrawn"]


def test_the_history_is_bounded():
    queue = new_queue()
    for number in range(100):
        offer(queue, "A", request("A", number))
    assert progress(queue) == ["withdrawn"] * 20 + ["queued"]
