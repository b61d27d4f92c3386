"""Talking to peers: the DICOM receiver and sender, fetching, and the HL7 listener."""
