devices: [cpu, {name: dla, max_segments: 2, segment_overhead: 0.25}]
tasks:
  - name: caméra
    rate: 30
    layers:
      - {name: stem, time: {dla: 2}}
      - {name: body, time: {cpu: 9, dla: 3}}
      - {name: head, time: {cpu: 1.5}, transfer: {cpu: 0.1}}
  - name: tracker
    rate: 30
    after: [caméra]
    layers: [{name: "=match", time: {cpu: 1.5}}]
  - name: lidar
    period: 100
    release: auto
    layers: [{name: "1.10", time: {cpu: 6, dla: 4.5}}]
