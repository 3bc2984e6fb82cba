# Input of explain*.txt.
- {pool: gpu, worker: west, verdicts: {east: draining, west: has the job}}
- {pool: gpu, reason: NoCapacity, verdicts: {east: draining, west: "0/4 nodes fit: 4 insufficient nvidia.com/gpu (busy)"}}
- {pool: default, worker: east, verdicts: {east: fits, west: fits}}
- {pool: typo, reason: PoolNotFound, refusal: 'There is no ClusterPool "typo".', verdicts: {}}
