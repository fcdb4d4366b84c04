"""An MLflow tracking server, with its records in SQLite and its files in a folder."""

import sys
from pathlib import Path

from appliance.cluster.stack.service import HOST, Service, status


class MLflow(Service):
    name = "mlflow"

    def command(self) -> list[str | Path]:
        # `mlflow server` would import MLflow in a parent process too, and start workers and job runners.
        server = [sys.executable, "-P", "-m", "uvicorn", "mlflow.server.fastapi_app:app"]
        return [*server, "--host", HOST, "--port", str(self.port), "--no-access-log"]

    def environment(self) -> dict[str, str]:
        database = f"sqlite:///{self.folder / 'mlflow.db'}"
        return super().environment() | {
            "_MLFLOW_SERVER_FILE_STORE": database,
            "_MLFLOW_SERVER_REGISTRY_STORE": database,
            "_MLFLOW_SERVER_SERVE_ARTIFACTS": "true",
            "_MLFLOW_SERVER_ARTIFACT_ROOT": "mlflow-artifacts:/",
            "_MLFLOW_SERVER_ARTIFACT_DESTINATION": str(self.folder / "artifacts"),
            "MLFLOW_SERVER_ALLOWED_HOSTS": f"{HOST}:{self.port},localhost:{self.port}",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "DO_NOT_TRACK": "true",
        }

    def ready(self) -> bool:
        # The first request for a record is the one that makes the database.
        return status(self.port, "/api/2.0/mlflow/experiments/get?experiment_id=0") == 200
