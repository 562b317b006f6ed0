capacity: {gpu: 0.5, memory: 1500}
scoring: {method: two-stream, weights: {map: 2, fps: 1}}
tasks:
  - name: détecteur
    weight: 2
    min_score: 45
    variants:
      - {name: nano, score: 48.5, uses: {gpu: 0.14, memory: 210}, model: nano.onnx}
      - {name: small, score: 56.25, uses: {gpu: 0.32, memory: 1080}}
  - name: lanes
    variants:
      - {name: int8, metrics: {map: 0.61, fps: 90}, uses: {gpu: 0.1, memory: 150}}
      - {name: fp16, metrics: {map: 0.74, fps: 55}, uses: {gpu: 0.2, memory: 300}}
