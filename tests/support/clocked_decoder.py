"""Builds clocked_decoder.c, and states the truth that measuring it should find."""

from pathlib import Path

from c_programs import build_c

SOURCE = Path(__file__).with_suffix(".c")


def build(folder):
    library = build_c(folder / "libfake_ggml.so", [SOURCE], "-DLIBRARY", "-shared", "-fPIC")
    # The hook takes graphs for tokens only if they come from a file that is named for llama.cpp.
    return build_c(folder / "llama-decoder", [SOURCE, library])


def watts(share_of_top):
    return 2 + 6 * share_of_top**3
