# A delivery robot on a Jetson Orin NX: 60 ms from camera to wheels, within 15 W.
# The times and watts are illustrative: shaped like those of real networks, but not measured.
unit: ms
devices:
  - {name: cpu, count: 4, power: 1.5}   # a pool: cpu0 to cpu3
  - {name: gpu, power: 12}
  - {name: dla, count: 2, power: 3, max_segments: 8, segment_overhead: 0.3}
  # An engine on the first DLA whose unsupported layers fall back to the GPU keeps both busy.
  - {name: dla0+gpu, occupies: [dla0, gpu], power: 9}

idle_power: 5
capacity: {power: 15, memory: 6500}     # mean watts, and MB

tasks:
  - name: detector
    rate: 30
    weight: 2
    uses: {memory: 900}
    layers:
      - {name: resize, time: {cpu: 1.8, gpu: 0.5}}
      - {name: backbone, time: {gpu: 5.6, dla: 11.0}, transfer: {gpu: 0.4, dla: 0.6}}
      - {name: neck, time: {gpu: 2.6, dla: 5.9}, transfer: {gpu: 0.2, dla: 0.3}}
      - {name: head, time: {gpu: 1.5}, transfer: {gpu: 0.3}}
      - {name: nms, time: {cpu: 1.2}, transfer: {cpu: 0.1}}

  - name: tracker
    rate: 30
    after: detector                     # works on the same frame
    layers: [{name: match, time: {cpu: 2.5}}]

  - name: depth
    rate: 15
    uses: {memory: 1100}
    layers:                             # the two eyes are branches, which may run side by side
      - {name: rectify, time: {cpu: 3.0, gpu: 0.9}}
      - {name: left, time: {gpu: 4.5, dla: 8.1}, transfer: {gpu: 0.6, dla: 0.8}, after: rectify}
      - {name: right, time: {gpu: 4.5, dla: 8.1}, transfer: {gpu: 0.6, dla: 0.8}, after: rectify}
      - {name: match, time: {gpu: 7.4}, transfer: {gpu: 0.7}, after: [left, right], power: {gpu: 14}}

  - name: segmenter
    rate: 10
    uses: {memory: 1400}
    layers:
      - {name: resize, time: {cpu: 2.2}}
      - {name: encoder, time: {gpu: 9.0, dla: 15.0}, transfer: {gpu: 0.5, dla: 0.7}}
      - {name: decoder, time: {gpu: 8.0, dla0+gpu: 6.8}, transfer: {gpu: 0.4}}

  - name: planner
    rate: 30
    release: auto                       # it has no sensor, so it may run whenever suits the chains
    reads: [tracker, depth, segmenter]  # their latest outputs, whatever their rates
    uses: {memory: 300}
    layers:
      - {name: costmap, time: {cpu: 3.5}}
      - {name: mpc, time: {cpu: 4.5}}

  - name: control
    rate: 90
    release: auto
    reads: planner
    uses: {power: 0.5}                  # the motor controller's bus
    layers: [{name: wheels, time: {cpu: 0.8}}]

chains:
  - {name: brake, path: [detector, tracker, planner, control], max_age: 60, weight: 4}
  - {name: avoid, path: [depth, planner, control], max_reaction: 120}
  - {name: steer, path: [segmenter, planner, control], max_age: 160}
