# Scores made from measurements: a detector and a segmenter, each at several pruning rates.
# The figures are illustrative: shaped like those of real networks, but not measured.
capacity: {memory: 400}
scoring:
  method: weighted      # or two-stream
  weights: {precision: 1, recall: 2, map: 4, fps: 1}
tasks:
  - name: detector
    variants:
      - {name: full, metrics: {precision: 0.91, recall: 0.88, map: 0.90, fps: 21}, uses: {memory: 310}}
      - {name: pruned-30, metrics: {precision: 0.90, recall: 0.86, map: 0.88, fps: 26}, uses: {memory: 220}}
      - {name: pruned-60, metrics: {precision: 0.83, recall: 0.72, map: 0.74, fps: 33}, uses: {memory: 130}}
  - name: segmenter
    variants:
      - {name: full, metrics: {precision: 0.86, recall: 0.84, map: 0.79, fps: 12}, uses: {memory: 260}}
      - {name: pruned-30, metrics: {precision: 0.85, recall: 0.80, map: 0.76, fps: 15}, uses: {memory: 190}}
      - {name: pruned-60, metrics: {precision: 0.74, recall: 0.66, map: 0.61, fps: 20}, uses: {memory: 110}}
