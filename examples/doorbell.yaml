# A video doorbell with two CPU clusters and a small NPU. Transfers depend on where the data comes from.
# The times are illustrative, not measured.
unit: ms
devices: [big, little, npu]
tasks:
  - name: person
    rate: 10
    weight: 3
    layers:
      - {name: convert, time: {big: 4.2, little: 9.8}}
      - name: backbone
        time: {big: 61.0, npu: 24.5}
        transfer: &large {npu: {big: 2.1, little: 3.4}, big: {little: 0.8, npu: 1.9}, little: {big: 0.9, npu: 3.0}}
      - {name: features, time: {big: 33.0, little: 84.0, npu: 15.0}, transfer: *large}
      - name: boxes
        time: {big: 3.1, little: 7.0}
        transfer: &small {big: 0.3, little: 0.5, npu: 0.6}

  - name: face
    rate: 5
    deadline: 260       # longer than the period: a job may still run when the next one starts
    layers:
      - {name: align, time: {big: 6.0, little: 14.5}}
      - {name: block1, time: {big: 42.0, npu: 21.0}, transfer: *small}
      - {name: block2, time: {big: 47.0, npu: 26.0}, transfer: *large}
      - {name: block3, time: {big: 29.0, little: 72.0, npu: 18.5}, transfer: *small}
      - {name: lookup, time: {big: 2.0, little: 4.4}, transfer: *small}

  - name: sound
    period: 50
    deadline: 30
    weight: 2
    layers:
      - {name: filterbank, time: {big: 1.5, little: 3.6}}
      - {name: classifier, time: {big: 7.5, little: 19.0, npu: 4.0}, transfer: *small}
