"""Talking to peers, over DIMSE, DICOMweb and HL7."""
