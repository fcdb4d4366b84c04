from appliance.api.functions import (
    Result,
    Unfinished,
    approve,
    export_evidence,
    import_corpus,
    import_evalset,
    resume,
    run,
    verify,
    winner,
)
from appliance.schema.errors import ApplianceError, BadInput, Refused

__version__: str
__all__ = [
    "ApplianceError",
    "BadInput",
    "Refused",
    "Result",
    "Unfinished",
    "approve",
    "export_evidence",
    "import_corpus",
    "import_evalset",
    "resume",
    "run",
    "verify",
    "winner",
]
