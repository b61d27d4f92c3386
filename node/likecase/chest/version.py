"""The version of the exam descriptor, apart from the methods so that any process can read it cheaply."""

DESCRIPTOR_VERSION = "lungs-4"
