"""Error rates in closed form. SNR is mean symbol power over noise variance, at the slicer."""

from math import erfc, sqrt

import scipy  # it loads each part on first use, so bad input is refused sooner


def nrz_bit_error_rate(snr_db: float) -> float:
    return _tail(10 ** (snr_db / 20))


def pam4_symbol_error_rate(snr_db: float) -> float:
    return 1.5 * _tail(10 ** (snr_db / 20) / sqrt(5))


def pam4_bit_error_rate(snr_db: float) -> float:
    """Gray-coded, with no precoding."""
    margin = 10 ** (snr_db / 20) / sqrt(5)
    return 0.75 * _tail(margin) + 0.5 * _tail(3 * margin) - 0.25 * _tail(5 * margin)


def kp4_codeword_error_rate(bit_error_rate: float) -> float:
    """RS(544,514) fails with more than 15 bad ten-bit symbols. The errors are taken to be independent."""
    return float(scipy.special.bdtrc(15, 544, 1 - (1 - bit_error_rate) ** 10))


def confidence_interval(errors: int, trials: int, confidence: float = 0.95) -> tuple[float, float]:
    """Clopper and Pearson's, for independent errors."""
    outside = (1 - confidence) / 2
    low = scipy.special.betaincinv(errors, trials - errors + 1, outside) if errors else 0.0
    high = scipy.special.betaincinv(errors + 1, trials - errors, 1 - outside) if errors < trials else 1.0
    return float(low), float(high)


def _tail(sigmas: float) -> float:
    return erfc(sigmas / sqrt(2)) / 2
