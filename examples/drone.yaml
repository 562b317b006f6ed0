# An inspection drone. Two of its networks come in several sizes, and the third is fixed.
# The times and scores are illustrative: shaped like those of real networks, but not measured.
unit: ms
devices: [cpu, gpu]
capacity: {memory: 900, power: 12}
tasks:
  - name: detector
    rate: 25
    weight: 2
    variants:
      - name: nano
        score: 39
        uses: {memory: 120, power: 2.5}
        layers:
          - {name: backbone, time: {cpu: 30, gpu: 4}}
          - {name: head, time: {cpu: 12, gpu: 2}, transfer: {cpu: 0.5, gpu: 0.5}}
      - name: small
        score: 47
        uses: {memory: 260, power: 4}
        layers:
          - {name: backbone, time: {gpu: 9}}
          - {name: head, time: {cpu: 26, gpu: 4}, transfer: {cpu: 0.5, gpu: 0.5}}
      - name: medium
        score: 52
        uses: {memory: 480, power: 6.5}
        layers:
          - {name: backbone, time: {gpu: 19}}
          - {name: head, time: {gpu: 8}}

  - name: depth
    rate: 10
    min_score: 60
    variants:
      - name: half
        score: 64
        uses: {memory: 150, power: 2}
        layers:
          - {name: encoder, time: {cpu: 45, gpu: 7}}
          - {name: decoder, time: {cpu: 20, gpu: 4}, transfer: {cpu: 1, gpu: 1}}
      # Beside the medium detector the GPU would be only 87% busy, but the two rates leave no gap for this encoder.
      - name: full
        score: 78
        uses: {memory: 380, power: 4.5}
        layers:
          - {name: encoder, time: {gpu: 11}}
          - {name: decoder, time: {cpu: 60, gpu: 8}, transfer: {cpu: 1, gpu: 1}}

  - name: odometry
    rate: 50
    layers:
      - {name: features, time: {cpu: 3, gpu: 1}}
      - {name: pose, time: {cpu: 2}, transfer: {cpu: 0.2}}
