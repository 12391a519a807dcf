import os
import stat

import pytest

from uav_agent.system.files import replacing


def test_a_link_and_a_pipe_are_written_through_and_not_replaced(tmp_path):
    file, link, pipe = (tmp_path / name for name in ("file", "link", "pipe"))
    link.symlink_to(file)
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        for path in (link, pipe):
            with replacing(path) as draft:
                draft.write_text("new")
        assert reader.read() == file.read_text() == "new"
    assert link.is_symlink() and stat.S_ISFIFO(pipe.stat().st_mode)


def test_an_error_names_the_file_and_not_its_draft(tmp_path):
    with pytest.raises(FileNotFoundError) as error, replacing(tmp_path / "absent" / "page.html"):
        pass
    assert error.value.filename == str(tmp_path / "absent" / "page.html")
