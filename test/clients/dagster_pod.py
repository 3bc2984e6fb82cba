"""Materializes one asset with Dagster's PipesK8sClient, from what its pod reports in its log."""

import json
import os

from dagster import AssetExecutionContext, MaterializeResult, asset, materialize
from dagster_k8s import PipesK8sClient


def message(method: str, params: object) -> str:
    """What the dagster-pipes library would print. The test's image has no Python."""
    body = {"__dagster_pipes_version": "0.1", "method": method, "params": params}
    return f"echo '{json.dumps(body)}'"


report = {"asset_key": "answer", "data_version": "42", "metadata": None}
script = [
    message("opened", {"extras": {}}),
    "echo the answer is $((6 * 7))",
    message("report_asset_materialization", report),
    message("closed", {}),
]


@asset
def answer(context: AssetExecutionContext) -> MaterializeResult:
    client = PipesK8sClient(load_incluster_config=False, poll_interval=1.0)
    result = client.run(
        context=context,
        image=os.environ["TASK_IMAGE"],
        command=["sh", "-c", "; ".join(script)],
        namespace=os.environ["TASK_NAMESPACE"],
        base_pod_spec={"scheduler_name": "jobferry"},
    ).get_materialize_result()
    assert result.data_version.value == "42", result
    return result


materialize([answer])
