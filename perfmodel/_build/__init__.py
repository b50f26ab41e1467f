"""From a user's CUDA or PTX to one kernel's machine code and arguments."""
