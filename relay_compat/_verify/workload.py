"""The names in the synthetic agent's run, for the child that performs it and the parent that looks for them."""

AGENT = "verify-agent"
STEP = "verify-step"
MODEL = "verify-model"
TOOL = "verify-tool"
FAILING_TOOL = "verify-failing-tool"
MARK = "verify-mark"
METRIC = "verify.runs"
