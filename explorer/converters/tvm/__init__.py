"""Apache TVM: Relax and Relay, the repaired lowerings, the replays and the kernels."""
