"""graphcvx beside its peers. Run ``make benchmark``, or ``make benchmark ONLY=word``."""
