"""Reports on pruning ladders, and drawings of detections. Nothing here loads PyTorch."""
