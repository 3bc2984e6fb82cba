# Input of import.yaml. Both versions of a MultiKueueCluster, and each way for one not to translate.
{kind: MultiKueueCluster, metadata: {name: east}, spec: {clusterSource: {kubeConfig: {locationType: Secret, location: east-secret}}}}
---
{kind: MultiKueueCluster, metadata: {name: west}, spec: {kubeConfig: {locationType: Secret, location: absent}}}
---
{kind: MultiKueueCluster, metadata: {name: north}, spec: {clusterSource: {kubeConfig: {locationType: Path, location: /etc/north}}}}
---
{kind: MultiKueueCluster, metadata: {name: south}, spec: {clusterSource: {clusterProfileRef: {name: south}}}}
---
{kind: Secret, metadata: {name: east-secret}, data: {kubeconfig: ZWFzdA==}}
---
{kind: MultiKueueConfig, metadata: {name: gpu}, spec: {clusters: [east, west]}}
---
{kind: MultiKueueConfig, metadata: {name: unused}, spec: {clusters: [east, moon]}}
---
{kind: AdmissionCheck, metadata: {name: remote}, spec: {controllerName: kueue.x-k8s.io/multikueue, parameters: {name: gpu}}}
---
{kind: ClusterQueue, metadata: {name: shared}, spec: {admissionChecksStrategy: {admissionChecks: [{name: remote}]}}}
---
{kind: ClusterQueue, metadata: {name: older}, spec: {admissionChecks: [remote]}}
---
{kind: LocalQueue, metadata: {namespace: ml}, spec: {clusterQueue: shared}}
---
{kind: LocalQueue, metadata: {namespace: "123"}, spec: {clusterQueue: older}}
---
{kind: LocalQueue, metadata: {namespace: web}, spec: {clusterQueue: local}}
