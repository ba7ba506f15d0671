from .synthesis import Synthesis, synth, synth_rtl  # noqa: F401
