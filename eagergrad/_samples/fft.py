"""Samples of Fourier transforms."""

from eagergrad._backend import dtypes
from eagergrad._samples.rows import Row, call, complex_normal, integers, normal, refused, uniform, values

REAL, COMPLEX = normal(3, 4), complex_normal(3, 4)
WINDOW = uniform(0.5, 1, 4)

ROWS = [
    Row(
        "fft.fft",
        call(COMPLEX, 5),
        call(REAL, 2, 0, "ortho"),
        call(integers(0, 5, 4)),
        refused("Invalid number of data points (0)", REAL, 0),
        refused("Invalid normalization mode", REAL, norm="unit"),
        refused("Unsupported dtype Half", normal(4, dtype="float16")),
    ),
    Row("fft.ifft", call(COMPLEX), call(REAL, norm="forward")),
    Row("fft.rfft", call(REAL), call(REAL, 5, 0), refused("expects a real input tensor", COMPLEX)),
    Row("fft.irfft", call(COMPLEX), call(COMPLEX, 5), call(REAL, 8, 0)),
    Row("fft.hfft", call(COMPLEX, 4, norm="ortho")),
    Row("fft.ihfft", call(REAL, 3)),
    Row("fft.fft2", call(COMPLEX, (2, 5))),
    Row("fft.ifft2", call(REAL)),
    Row("fft.rfft2", call(REAL, dim=(1, 0))),
    Row("fft.irfft2", call(COMPLEX, (4, -1))),
    Row("fft.hfft2", call(COMPLEX)),
    Row("fft.ihfft2", call(REAL, norm="forward")),
    Row("fft.fftn", call(complex_normal(2, 3, 2, 2)), refused("FFT dims must be unique", REAL, dim=(0, 0))),
    Row("fft.ifftn", call(COMPLEX, (3,))),
    Row("fft.rfftn", call(REAL, norm="ortho")),
    Row("fft.irfftn", call(COMPLEX, (3, 3), (1, 0))),
    Row("fft.hfftn", call(COMPLEX, (2, 5))),
    Row("fft.ihfftn", call(REAL)),
    Row("fft.fftshift", call(REAL)),
    Row("fft.ifftshift", call(REAL, 0)),
    Row("fft.fftfreq", call(4), call(5, 0.5, dtype=dtypes.float64)),
    Row("fft.rfftfreq", call(5, 0.5)),
    Row(
        "stft",
        call(normal(2, 9), 6, 2, 4, WINDOW, return_complex=True),
        call(complex_normal(9), 4, center=False, normalized=True),
        call(normal(9), 7, 2, 4, center=False, return_complex=False, align_to_window=True),
        refused("requires the return_complex parameter", normal(9), 4),
    ),
    Row(
        "istft",
        call(COMPLEX, 4, 2, window=WINDOW),
        call(complex_normal(2, 4, 3), 4, 3, center=False, normalized=True, length=12, return_complex=True),
        call(complex_normal(4, 3), 4, 2, 3, length=4),
        refused("window overlap add min", COMPLEX, 4, 2, window=values([0.0, 1.0, 0.0, 1.0])),
    ),
]
