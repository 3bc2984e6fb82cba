"""Runs one task with Airflow's KubernetesPodOperator, and takes its XCom."""

import json
import logging
import os
import sys
from types import SimpleNamespace
from typing import Any

from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator

# It reads KUBECONFIG. The usual image of the XCom sidecar is in a registry that the test cannot reach.
extra = {"xcom_sidecar_container_image": os.environ["TASK_IMAGE"]}
os.environ["AIRFLOW_CONN_KUBERNETES_DEFAULT"] = json.dumps({"conn_type": "kubernetes", "extra": extra})
logging.basicConfig(level=logging.INFO, stream=sys.stdout, force=True)

instance = SimpleNamespace(
    dag_id="jobferry", task_id="answer", map_index=-1, try_number=1, xcom_push=lambda **_: None
)
context = {"ti": instance, "run_id": f"run-{os.getpid()}", "dag": SimpleNamespace(parent_dag=None)}


def task(**settings: object) -> Any:
    return KubernetesPodOperator(
        task_id="answer",
        name="answer",
        namespace=os.environ["TASK_NAMESPACE"],
        image=os.environ["TASK_IMAGE"],
        cmds=["sh", "-c", "echo the answer is $((6 * 7)); echo [42] >/airflow/xcom/return.json"],
        do_xcom_push=True,
        schedulername="jobferry",
        **settings,
    )


if __name__ == "__main__":
    xcom = task().execute(context)
    assert xcom == [42], xcom
