"""HL7 v2: the MLLP listener, and the reading of reports and of changes to patient IDs."""
