"""Storage, geometry and version counters, and how kernels read and write them. Knows nothing of the tape."""
