import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from pynetdicom import build_context
from pynetdicom.pdu import A_ASSOCIATE_AC, A_ASSOCIATE_RQ
from pynetdicom.presentation import negotiate_as_acceptor
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelFind, Verification

from likecase.network.dimse.contexts import chosen_syntax, is_served
from likecase.network.dimse.upper_layer.negotiation import Negotiation
from likecase.network.dimse.upper_layer.protocol import ProtocolError
from tests.support.wire import pdu, request

CLASSES = [uid.CTImageStorage, Verification, StudyRootQueryRetrieveInformationModelFind]
SYNTAXES = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.MPEG2MPML]


def proposing(contexts):
    decoded = A_ASSOCIATE_RQ()
    decoded.decode(request())
    primitive = decoded.to_primitive()
    primitive.presentation_context_definition_list = contexts
    return primitive


def results(negotiation, primitive):
    primitive.result = 0
    answer = A_ASSOCIATE_AC()
    answer.decode(negotiation.answered(A_ASSOCIATE_AC(primitive).encode()))
    assert answer.user_information.implementation_class_uid == "1.2.3"
    return answer.to_primitive().presentation_context_definition_results_list


def outcome(context):
    return context.context_id, context.result, None if context.result else context.transfer_syntax


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(CLASSES), st.lists(st.sampled_from(SYNTAXES), min_size=1, unique=True)),
        min_size=1,
        max_size=128,
    )
)
def test_each_context_gets_the_answer_that_pynetdicom_would_give(proposals):
    contexts = [build_context(*one) for one in proposals]
    for place, context in enumerate(contexts):
        context.context_id = 255 - 2 * place
    primitive = proposing(contexts)
    negotiation = Negotiation(A_ASSOCIATE_RQ(primitive).encode()[6:])
    negotiation.decide(is_served, chosen_syntax)
    supported = [build_context(uid.CTImageStorage, SYNTAXES[:2]), build_context(Verification, SYNTAXES)]
    expected, _ = negotiate_as_acceptor(contexts, supported)
    assert list(map(outcome, results(negotiation, primitive))) == list(map(outcome, expected))
    assert pdu(1, negotiation.rest) == A_ASSOCIATE_RQ(proposing([])).encode()


def test_nothing_is_accepted_before_the_caller_is_admitted():
    assert [context.result for context in results(Negotiation(request()[6:]), proposing([]))] == [3]


def test_a_name_that_is_no_uid_spoils_only_its_own_context():
    negotiation = Negotiation(request()[6:].replace(uid.CTImageStorage.encode(), b"\xff" * len(uid.CTImageStorage)))
    negotiation.decide(is_served, chosen_syntax)
    assert [context.result for context in results(negotiation, proposing([]))] == [3]


def test_an_even_context_id_breaks_the_protocol():
    with pytest.raises(ProtocolError, match="even ID"):
        Negotiation(request()[6:].replace(b"\1\0\0\0\x30", b"\2\0\0\0\x30"))
