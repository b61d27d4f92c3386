"""When a kind's models are due to be trained anew. It imports no method, so that any process can ask."""

from collections.abc import Mapping

from likecase.library.records import State

RETRAIN_AFTER_CASES, RETRAIN_AFTER_SHARE = 20, 0.25


def is_training_due(state: State, index_config: Mapping[str, str]) -> bool:
    """Whether the library has changed enough, or its live generation was made with another configuration."""
    enough = max(RETRAIN_AFTER_CASES, RETRAIN_AFTER_SHARE * state.trained_cases)
    return state.next_number - state.trained_number >= enough or state.index_config not in ({}, index_config)
