# Three cameras share the GPU of a Jetson Orin Nano Super. Each may run any size of YOLO26, in FP16 or INT8.
#
# Published by Ultralytics for that board (TensorRT, 640 px): the scores (mAP50-95 on coco128) and the latencies in
#   https://github.com/ultralytics/ultralytics/blob/001867b7ea2889079b8a800c493514f245e6cfee/docs/en/guides/nvidia-jetson.md
# and the parameter counts (n 2.4, s 9.5, m 20.4, x 55.7 million).
# Ours: the cameras, their rates, the weights, the floor and the capacities.
#
# gpu is latency × rate, as a share of the GPU's time. memory is MB of weights: parameters × 2 bytes, or 1 for INT8.
capacity: {gpu: 0.7, memory: 130}
tasks:
  - name: front         # 30 Hz
    weight: 2
    min_score: 50
    variants:
      - {name: n-fp16, score: 48.0, uses: {gpu: 0.1371, memory: 4.8}}       # 4.57 ms
      - {name: s-int8, score: 54.68, uses: {gpu: 0.1575, memory: 9.5}}      # 5.25 ms
      - {name: s-fp16, score: 56.49, uses: {gpu: 0.2151, memory: 19.0}}     # 7.17 ms
      - {name: m-int8, score: 58.17, uses: {gpu: 0.279, memory: 20.4}}      # 9.3 ms
      - {name: m-fp16, score: 62.25, uses: {gpu: 0.4077, memory: 40.8}}     # 13.59 ms

  - name: rear          # 20 Hz
    variants:
      - {name: n-int8, score: 44.9, uses: {gpu: 0.076, memory: 2.4}}        # 3.8 ms
      - {name: s-int8, score: 54.68, uses: {gpu: 0.105, memory: 9.5}}
      - {name: s-fp16, score: 56.49, uses: {gpu: 0.1434, memory: 19.0}}
      - {name: m-fp16, score: 62.25, uses: {gpu: 0.2718, memory: 40.8}}

  - name: shelf         # 5 Hz
    variants:
      - {name: s-int8, score: 54.68, uses: {gpu: 0.02625, memory: 9.5}}
      - {name: m-fp16, score: 62.25, uses: {gpu: 0.06795, memory: 40.8}}
      - {name: x-fp16, score: 66.37, uses: {gpu: 0.163, memory: 111.4}}     # 32.6 ms
