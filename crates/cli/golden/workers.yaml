# Input of get-clusters*.txt.
- metadata: {name: east, labels: {region: us-east, spot: "true"}}
  ready: true
  reason: Connected
  version: v1.34.3
  priority: 1
  pools: [default, gpu]
  jobs: 12
  usage:
    cpu: {requested: 300, allocatable: 127500}
    memory: {requested: 274877906944, allocatable: 549755813888}
    amd.com/gpu: {requested: 8, allocatable: 8}
    nvidia.com/gpu: {requested: 31, allocatable: 32}
- {metadata: {name: north}, ready: false, reason: Unreachable, closed: abandoned, priority: 0, pools: [], jobs: 0, usage: {}}
- {metadata: {name: west}, ready: true, reason: Connected, closed: draining, version: v1.32.3, priority: 0, pools: [default], jobs: 1, usage: {cpu: {requested: 9000, allocatable: 8000}}}
