"""DICOM over HTTP (PS3.18): a client for QIDO-RS, WADO-RS and STOW-RS."""
