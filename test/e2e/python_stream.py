"""Prints a pod's host name, as the Python client's `stream` gets it.

Usage: python_stream.py NAMESPACE POD
"""

import sys

from kubernetes import client, config, stream

config.load_kube_config()
namespace, pod = sys.argv[1:]
execute = client.CoreV1Api().connect_get_namespaced_pod_exec
print(stream.stream(execute, pod, namespace, command=["hostname"], stdout=True), end="")
