"""Reading Nsight Compute's output, and saying what it means."""
