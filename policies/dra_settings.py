"""The settings of the DRA rules. They are keys of `guardrails`, and of a policy's own config."""

from policies.validation import Settings


class DraSettings(Settings):
    pass
