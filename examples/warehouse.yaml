# A warehouse robot that uses all that real boards and pipelines add. The times are illustrative, not measured.
unit: ms
devices:
  - cpu
  - gpu
  - {name: dla, max_segments: 2, segment_overhead: 0.15}   # it holds two engines, and each launch costs 0.15 ms
tasks:
  - name: detector
    rate: 30
    deadline: 22
    weight: 2
    layers:
      - {name: resize, time: {cpu: 1.8, gpu: 0.5}}
      - {name: backbone, time: {gpu: 6.9, dla: 10.8}, transfer: {gpu: 0.5, dla: 0.7}}
      - {name: neck, time: {gpu: 2.6, dla: 4.9}, transfer: {gpu: 0.2, dla: 0.3}}
      - {name: head, time: {cpu: 11.0, gpu: 1.5}, transfer: {cpu: 0.3, gpu: 0.3}}

  - name: tracker
    rate: 30
    after: [detector]   # its deadline counts from the camera's frame
    deadline: 28
    weight: 4
    layers:
      - {name: embed, time: {cpu: 9.0, gpu: 1.7, dla: 2.6}}
      - {name: associate, time: {cpu: 2.2}, transfer: {cpu: 0.1}}

  - name: lidar
    rate: 10
    release: auto       # we trigger the sweep, so the solver may choose when
    deadline: 70
    layers:
      - {name: voxelise, time: {cpu: 7.5, gpu: 2.4}}
      - {name: pillars, time: {gpu: 8.8, dla: 13.5}, transfer: {gpu: 0.9, dla: 1.1}}
      - {name: fuse, time: {gpu: 9.6, dla: 14.0}, transfer: {gpu: 0.8, dla: 1.0}}
      - {name: boxes, time: {cpu: 6.0, gpu: 3.1}, transfer: {cpu: 0.4, gpu: 0.4}}

  - name: wake_word
    min_gap: 200        # it may arrive at any time, but no more often than this
    deadline: 50
    layers:
      - {name: filterbank, time: {cpu: 1.2}}
      - {name: classify, time: {cpu: 3.4, gpu: 0.9, dla: 1.1}, transfer: {gpu: 0.1, dla: 0.1}}
