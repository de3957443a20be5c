"""Every function of ``gc.signal`` at three sizes, beside its fastest peer.

Run it as ``python -m benchmarks.wide_signal [WORD...]``. The graphs join points to their 10 nearest
in 2 and in 10 dimensions. A time is the longer of the two, and the ratios are given for both. The
memory is the peak of the arrays at the largest size, ours and then the peer's. What a bank
works out once and keeps (its inverse, its atoms' norms, its gains) is not in its methods' times.
"""
