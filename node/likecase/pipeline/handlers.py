"""What a worker does for each kind of job. Each kind imports only what it needs, so that it starts quickly."""

from collections.abc import Callable

from likecase.pipeline.home import Home
from likecase.pipeline.jobs import JobKind, Unfinished, Watch

Handler = Callable[[Home, str, Watch], Unfinished | None]


def prepare(home: Home, kind: JobKind) -> Handler:
    if kind == "intake":
        from likecase.pipeline.intake import admit

        def admit_named(home: Home, subject: str, watch: Watch) -> None:
            names, _, refusal = subject.partition("\n")
            admit(home, names.split(), watch, refusal)

        return admit_named
    if kind == "answer":
        from likecase.pipeline.asking import answer_study

        home.engine.warm_up()
        return answer_study
    if kind == "learn":
        from likecase.pipeline.learning import learn

        return learn
    from likecase.pipeline.upkeep import train

    return train
