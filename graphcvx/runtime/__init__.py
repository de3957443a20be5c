"""What the machine offers: compilation, memory, threads, a cluster, and the time for a solve."""
