"""Model designs, one folder each, behind the interface in `base`."""

IDENTITY_BYTES = 8
DEFAULT_MODEL = "standard"
