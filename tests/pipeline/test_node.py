"""A node that starts while a command does its work."""

from contextlib import ExitStack
from itertools import count

from likecase.demo import objects
from likecase.pipeline.node import drain, standing_in
from likecase.storage import jobs
from tests.support.node import log_of, mammogram, receive, served, study
from tests.support.peers import wait_until


def test_a_node_that_waits_for_the_work_says_so_and_obeys_sigterm(home):
    with home.layout.lock("work"), served(home) as node:
        wait_until(lambda: "Waiting for another command" in log_of(home).read_text(), 120)
    assert node.returncode == 0


def test_a_node_takes_the_work_over_from_a_command_and_answers_before_that_ends(home, monkeypatch):
    phantom, image = mammogram(study("A"))
    monkeypatch.setattr(jobs, "count_due", lambda *_, **__: not home.status.summary()["answers"])
    with ExitStack() as stack:
        turns = count()

        def ask_amid_the_command(left):
            turn = next(turns)
            assert turn < 3000
            if turn == 1:
                stack.enter_context(served(home))
                receive(home, [image, objects.drawing(image, [phantom.mass])], asks=True)

        drain(home, ask_amid_the_command)
    assert home.status.summary()["answers"] == 1


def test_a_node_takes_the_port_over_from_a_backfill(home):
    with ExitStack() as stack, standing_in(home) as hand_over:
        node = stack.enter_context(served(home))
        wait_until(lambda: "Waiting for another command" in log_of(home).read_text(), 120)
        hand_over()
        wait_until(lambda: "Listening" in log_of(home).read_text(), 120)
    assert node.returncode == 0
