"""Runs one task with Airflow's KubernetesJobOperator, without a scheduler or a database."""

import logging
import os
import sys
from types import SimpleNamespace

from airflow.providers.cncf.kubernetes.operators.job import KubernetesJobOperator
from kubernetes.client import V1Job, V1JobSpec, V1PodTemplateSpec

# The connection that a new Airflow has: an empty one, which reads KUBECONFIG.
os.environ["AIRFLOW_CONN_KUBERNETES_DEFAULT"] = '{"conn_type": "kubernetes"}'
logging.basicConfig(level=logging.INFO, stream=sys.stdout, force=True)

task = KubernetesJobOperator(
    task_id="answer",
    name="answer",
    namespace=os.environ["TASK_NAMESPACE"],
    image=os.environ["TASK_IMAGE"],
    cmds=["sh", "-c", "echo the answer is $((6 * 7))"],
    wait_until_job_complete=True,
    full_job_spec=V1Job(
        spec=V1JobSpec(managed_by="jobferry.dev/controller", template=V1PodTemplateSpec())
    ),
)
instance = SimpleNamespace(
    dag_id="jobferry", task_id="answer", map_index=-1, try_number=1, xcom_push=lambda **_: None
)
task.execute({"ti": instance, "run_id": f"run-{os.getpid()}", "dag": SimpleNamespace(parent_dag=None)})
