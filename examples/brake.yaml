# An urgent network lands on a small mesh where two other tasks are running.
#   layerplan map examples/brake.yaml --report brake.html
accelerator:
  mesh:
    rows: 5
    columns: 6
    types: [conv, [conv, pool, other]]  # in a checkerboard
    temperatures: [{name: r2c2, temperature: 96}]
max_hops: auto
running:
  - name: lanes
    priority: 1
    slack: 0.25
    elements: [r0c0, r0c1, r0c2, r0c3, r1c0, r1c1, r1c2, r1c3, r2c0, r2c1, r3c0, r4c0]
  - name: signs
    priority: 2
    slack: 0.125
    preempt_cost: 20
    elements: [r0c4, r0c5, r1c4, r1c5, r2c4, r2c5, r3c5, r4c5]
task:
  name: brake
  priority: 9
  nodes:
    - {name: stem, needs: conv}
    - {name: shrink, needs: pool}
    - {name: a1, needs: conv}
    - {name: a2, needs: conv}
    - {name: a3, needs: conv}
    - {name: join, needs: other}
    - {name: b1, needs: conv}
    - {name: b2, needs: conv}
    - {name: gather, needs: pool}
    - {name: decide, needs: conv}
  edges:
    - {from: stem, to: shrink, traffic: 8}
    - {from: shrink, to: a1, traffic: 2}
    - {from: a1, to: a2, traffic: 4}
    - {from: a2, to: a3, traffic: 4}
    - {from: a3, to: join, traffic: 2}
    - {from: shrink, to: join, traffic: 2}  # this skip closes a cycle of five, which needs a second hop
    - {from: join, to: b1, traffic: 2}
    - {from: b1, to: b2}
    - {from: b2, to: gather}
    - {from: gather, to: decide, traffic: 0.5}
