"""DICOM over TCP (PS3.7, PS3.8): the storage SCP and SCU, and query and retrieval."""
