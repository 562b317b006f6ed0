devices: [cpu, gpu]       # times are in ms
tasks:
  - name: detector
    rate: 30              # 30 frames a second,
    deadline: 20          # each done within 20 ms
    layers:
      - {name: backbone, time: {cpu: 41, gpu: 9.5}}
      - {name: head, time: {cpu: 6, gpu: 2.5}}
  - name: lanes
    rate: 10
    layers:
      - {name: encoder, time: {cpu: 80, gpu: 16}}
      - {name: decoder, time: {cpu: 29, gpu: 18}, transfer: {cpu: 0.6}}
