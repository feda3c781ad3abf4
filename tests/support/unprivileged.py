"""Runs a program as a user who cannot write a clock."""

import os

import pytest

NOBODY, GROUP = 65534, 54321
# It may still read all, since Python and the stacks may lie in root's home.
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", f"--groups={GROUP}"]
AS_NOBODY += ["--securebits=+no_setuid_fixup", "--bounding-set=-all,+dac_read_search"]
AS_NOBODY += ["--inh-caps=-all,+dac_read_search", "--ambient-caps=+dac_read_search"]

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")
