# Input of get-jobs*.txt and explain.txt, at noon.
metadata: {namespace: ml, creationTimestamp: "2027-01-01T08:55:00Z"}
spec: {origin: {apiVersion: batch/v1, kind: Job, resource: jobs, name: train, uid: a}}
status:
  cluster: west
  reason: PodStuck
  message: "The pod train-3-x7 cannot run on west: CrashLoopBackOff"
  progress: {succeeded: 2, completedIndexes: "0,2"}
  attempts:
    - {number: 1, cluster: east, clusterUID: e, copyUID: c, placedAt: "2027-01-01T09:00:00Z", startedAt: "2027-01-01T09:00:40Z", endedAt: "2027-01-01T11:52:00Z", outcome: Drained}
    - {number: 2, cluster: west, clusterUID: w, copyUID: d, placedAt: "2027-01-01T11:52:01Z", startedAt: "2027-01-01T11:58:30Z"}
  podTotals: {total: 2, pending: 0, running: 2, ready: 1, succeeded: 0, failed: 0, replacements: 1}
  pods:
    - {index: 3, name: train-3-x7, node: gpu-2, phase: Running, replacements: 1, reason: CrashLoopBackOff, exitCode: 137, message: "back-off\n\e[2Jrestarting"}
    - {index: 1, name: train-1-k2, node: gpu-1, phase: Running, replacements: 0}
---
metadata: {namespace: ml, creationTimestamp: "2027-01-01T11:59:15Z"}
spec: {origin: {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, resource: jobsets, name: sweep, uid: b}}
status: {reason: NoCapacity, message: "east: draining; west: 0/4 nodes fit: 4 insufficient nvidia.com/gpu (busy)"}
---
metadata: {namespace: web, creationTimestamp: "2026-12-29T09:00:00Z"}
spec: {origin: {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, resource: leaderworkersets, name: serve, uid: c}}
status:
  cluster: west
  reason: Running
  message: Running on west.
  attempts: [{number: 1, cluster: west, clusterUID: w, copyUID: e, placedAt: "2026-12-29T09:00:00Z", startedAt: "2026-12-29T09:01:00Z"}]
  podTotals: {total: 300, pending: 0, running: 300, ready: 300, succeeded: 0, failed: 0, replacements: 0}
  pods: [{group: "0", index: 0, name: serve-0, node: gpu-3, phase: Running, replacements: 0}]
