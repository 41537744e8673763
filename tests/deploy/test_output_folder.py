import pytest

from platewatch.deploy.errors import UserError
from platewatch.deploy.output_folder import OutputFolder


def write(folder, text, maker="segment"):
    with OutputFolder(folder, maker).writing(folder / "day" / "a.txt") as partial:
        partial.write_text(text)
    return folder / "day" / "a.txt"


def test_own_result_is_replaced_even_after_its_folder_has_moved(tmp_path):
    write(tmp_path / "out", "first")
    assert write((tmp_path / "out").rename(tmp_path / "moved"), "second").read_text() == "second"


def test_edited_result_is_kept(tmp_path):
    (path := write(tmp_path, "first")).write_text("corrected")
    with pytest.raises(UserError, match=r"would overwrite .*a\.txt"):
        write(tmp_path, "second")
    assert [each.read_text() for each in path.parent.iterdir()] == ["corrected"]


def test_result_of_another_command_is_kept(tmp_path):
    write(tmp_path, "first", "label")
    with pytest.raises(UserError, match="would overwrite"):
        write(tmp_path, "second")


def test_link_to_nothing_is_kept(tmp_path):
    (tmp_path / "a.png").symlink_to(tmp_path / "unmounted" / "a.png")
    with pytest.raises(UserError, match="would overwrite"):
        OutputFolder(tmp_path, "segment").require_room([tmp_path / "a.png"])
