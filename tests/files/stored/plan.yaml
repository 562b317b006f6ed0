devices: [cpu, gpu]
capacity: {memory: 400}
tasks:
  - name: detector
    rate: 25
    variants:
      - {name: nano, score: 39, uses: {memory: 120}, layers: [{name: all, time: {cpu: 30, gpu: 6.5}}]}
      - {name: small, score: 47, uses: {memory: 260}, layers: [{name: all, time: {gpu: 13}}]}
      - {name: large, score: 52, uses: {memory: 480}, layers: [{name: all, time: {gpu: 27}}]}
  - {name: odometry, rate: 50, layers: [{name: all, time: {cpu: 5, gpu: 2}}]}
