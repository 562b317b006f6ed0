"""Quick proofs about placements: why there is none, and how cheap one can be."""
