# Four variants of one detector, lightest first. Footprints are shares of the board.
levels:
  - {name: nano, score: 37, footprint: {compute: 0.12, memory: 0.06, power: 0.10}}
  - {name: small, score: 45, footprint: {compute: 0.24, memory: 0.10, power: 0.19}}
  - {name: medium, score: 50, footprint: {compute: 0.42, memory: 0.17, power: 0.33}}
  - {name: large, score: 53, footprint: {compute: 0.63, memory: 0.26, power: 0.50}}
