# A delivery robot on a board with a CPU, a GPU and a deep-learning accelerator.
# The times are illustrative: shaped like those of real networks, but not measured.
unit: ms
devices: [cpu, gpu, dla]
tasks:
  - name: detector
    rate: 30
    deadline: 25
    weight: 4
    layers:
      - {name: resize, time: {cpu: 1.8, gpu: 0.5}}
      - {name: stem, time: {cpu: 14.0, gpu: 1.6, dla: 2.9}, transfer: {cpu: 0.6, gpu: 0.5, dla: 0.7}}
      - {name: stage2, time: {cpu: 26.0, gpu: 3.1, dla: 5.2}, transfer: {cpu: 0.5, gpu: 0.4, dla: 0.6}}
      - {name: stage3, time: {cpu: 24.0, gpu: 2.8, dla: 4.4}, transfer: {cpu: 0.3, gpu: 0.3, dla: 0.4}}
      - {name: neck, time: {cpu: 19.0, gpu: 2.6, dla: 5.9}, transfer: {cpu: 0.2, gpu: 0.2, dla: 0.3}}
      - {name: head, time: {cpu: 11.0, gpu: 1.5}, transfer: {cpu: 0.3, gpu: 0.3}}
      - {name: nms, time: {cpu: 1.2, gpu: 2.0}, transfer: {cpu: 0.1, gpu: 0.1}}

  - name: depth
    rate: 15
    weight: 2
    release: 4          # the stereo pair arrives after the colour frame
    layers:             # the two eyes are branches, which may run side by side
      - {name: rectify, time: {cpu: 3.0, gpu: 0.9}}
      - {name: left, time: {gpu: 5.5, dla: 8.1}, transfer: {gpu: 0.6, dla: 0.8}, after: [rectify]}
      - {name: right, time: {gpu: 5.5, dla: 8.1}, transfer: {gpu: 0.6, dla: 0.8}, after: [rectify]}
      - {name: match, time: {cpu: 38.0, gpu: 7.4}, transfer: {cpu: 0.9, gpu: 0.7}, after: [left, right]}
      - {name: refine, time: {cpu: 21.0, gpu: 4.2, dla: 6.0}, transfer: {cpu: 0.4, gpu: 0.4, dla: 0.5}}

  - name: lanes
    period: 100
    layers: lanes.csv

  - name: voice
    period: 200
    deadline: 80
    layers:
      - {name: spectrogram, time: {cpu: 4.0}}
      - {name: encoder, time: {cpu: 17.0, gpu: 3.9}, transfer: {cpu: 0.1, gpu: 0.1}}
      - {name: decoder, time: {cpu: 9.5, gpu: 4.6}, transfer: {cpu: 0.1, gpu: 0.1}}
