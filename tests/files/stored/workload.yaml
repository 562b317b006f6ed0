devices: [cpu, {name: dla, max_segments: 2, segment_overhead: 0.25}]
tasks:
  - name: caméra
    rate: 30
    weight: 2
    layers: layers.csv
  - name: tracker
    rate: 30
    after: [caméra]
    layers: [{name: "=match", time: {cpu: 1.5}}]
  - name: lidar
    period: 100
    release: auto
    layers: [{name: "1.10", time: {cpu: 6, dla: 4.5}}]
  - name: wake
    min_gap: 200
    deadline: 80
    layers: [{name: listen, time: {cpu: 0.75}}]
