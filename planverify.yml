# yaml-language-server: $schema=docs/schemas/suite.schema.json
# The gate on the example plans. After a change to the model: planverify check --update-baseline
schema: 1
plans: plans/examples
sizes: [1K, 64K, 4M, 256M]
baseline: .ci/baseline.json
# The examples show different algorithms, and no runtime loads them together.
rules: {overlap: ignore, stale: error}

matrix:
  - name: nvidia
    topology: h100-ndv5
    runtime: [mscclpp-main, azure-msccl]
    budgets:
      - {plans: "**/*_packets.*", sizes: 1K, max_time: 15us}
    replay: {backend: host, sizes: 64K}
  - name: nvidia-layout
    topology: h200
    mapping: tp=4,pp=4
    group: tp
  - name: amd
    topology: mi300x
    runtime: [mscclpp-main, rccl]
  - topology: [intel-max, xeon-dsa]
  - name: kunlunxin
    topology: kunlun-p800

accept:
  - {plan: "plans/examples/allgather_ring.xml", kind: runtime, id: "fbe2f4e3", count: 8,
     reason: "The example shows fused steps, which RCCL cannot launch."}
