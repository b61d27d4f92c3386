"""The code that replaces parts of pynetdicom, and the only code that may use its private names.

pynetdicom polls each association a thousand times a second, copies every received byte five times, waits on
descriptors with select(), which fails above 1023, and reads a PDU of whatever length its header claims. A node that
takes a hospital's traffic beside its other work cannot afford that. These subclasses wait instead of polling, read
through one bounded buffer, and write a C-STORE to disk as it arrives. The state machine, and the negotiation of all but
a caller's presentation contexts, stay pynetdicom's.

pyproject.toml bounds its version, and tests/network/dimse/upper_layer fails when a name that we rely on moves.
"""
