"""Detection datasets: reading Pascal VOC, COCO and YOLO layouts, splitting them, and making a detector's inputs."""
