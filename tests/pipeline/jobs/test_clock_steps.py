from likecase.demo import objects
from likecase.pipeline.jobs.clock_steps import ClockWatcher
from tests.faults.rig import drawn
from tests.support.node import ask, cases, make_home, receive, study, work


def test_no_wait_grows_when_the_clock_steps_back(tmp_path):
    home = make_home(tmp_path / "home", node={"quiet_seconds": 600})
    watcher = ClockWatcher(home.database)
    receive(home, drawn(study("A")))
    assert ask(home, objects.report(study("B"), "There is emphysema."), minutes=0) == []
    home.clock.advance(-3600)
    watcher.step()
    work(home, minutes=0)
    assert ask(home, minutes=5) == cases(home) == []
    assert (len(ask(home, minutes=6)), len(cases(home))) == (1, 1)
