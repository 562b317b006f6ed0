devices: [gpu]
tasks:
  - {name: a, period: 10, layers: [{name: l0, time: {gpu: 4}}]}
  - {name: b, period: 20, layers: [{name: l0, time: {gpu: 8}}]}
