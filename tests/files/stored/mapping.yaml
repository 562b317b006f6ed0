accelerator:
  mesh: {rows: 2, columns: 3, types: [conv, [conv, pool]], temperatures: [{name: r1c2, temperature: 96.5}]}
max_hops: auto
running:
  - {name: lanes, priority: 1, slack: 0.5, elements: [r0c0, r0c1]}
task:
  name: frein à main
  priority: 9
  nodes: [{name: a, needs: conv}, {name: b, needs: conv}, {name: c, needs: pool}, d]
  edges: [{from: a, to: b, traffic: 2.5}, [b, c], [a, c], [c, d]]
