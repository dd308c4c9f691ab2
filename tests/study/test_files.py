"""Replacing a file that is already there."""

import os
import stat

import pytest

from camdot.common.files import write_atomically


def test_a_private_file_stays_private_and_a_link_to_it_stays_a_link(tmp_path):
    file, link = tmp_path / "predictions.csv", tmp_path / "latest.csv"
    file.touch(0o600)
    link.symlink_to(file)
    write_atomically(link, b"new")
    assert link.is_symlink() and file.read_bytes() == b"new"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(OSError, match="a device or a pipe"):
        write_atomically(pipe, b"new")
    assert pipe.is_fifo()
