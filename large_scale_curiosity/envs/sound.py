"""The sound features of See, Hear, Explore (Dean et al., 2020), fitted to ale-py's samples."""

import numpy as np

from ..interfaces import Array

SAMPLES_PER_FRAME = 512
_SCALE = 256 / 50_000  # The authors divide 16-bit samples by 50,000; ours have 8 bits.


def sound_features(samples: Array) -> Array:
    """u: the larger magnitude of each pair of bins 1 to 1,024 of an orthonormal real FFT.

    Args:
        samples: uint8 `[2048]`, the four frames of one step.

    Returns:
        float32 `[512]`.
    """
    magnitudes = np.abs(np.fft.rfft(samples, norm="ortho"))[1:]
    return (np.maximum(magnitudes[::2], magnitudes[1::2]) * _SCALE).astype(np.float32)
