import struct
import threading
import time
from contextlib import closing
from itertools import islice
from urllib.parse import unquote, urlsplit

import cv2
import numpy as np
import pytest
from PIL import Image
from pytest import approx

from platewatch.deploy.cameras import devices, live
from platewatch.deploy.cameras.addresses import parse_address
from platewatch.deploy.cameras.devices import Device, device_named
from platewatch.deploy.cameras.recordings import open_recording
from platewatch.deploy.cameras.sources import open_source
from platewatch.deploy.errors import UserError
from tests.support.brokers import free_port
from tests.support.colour_model import flat_frame, write_video


def read_all(source, fps=10, realtime=None):
    with open_source(str(source), fps, realtime) as opened:
        return list(opened.frames)


def test_video_gives_every_frame_on_its_own_clock(tmp_path):
    frames = read_all(write_video(tmp_path / "a: b.avi", [flat_frame(1)] * 30, fps=25))
    assert [(frame.index, frame.time_s) for frame in frames] == [(i, approx(i / 25)) for i in range(30)]


def test_animated_gif_plays_as_a_video(tmp_path):
    first, *rest = (Image.new("RGB", (64, 48), colour) for colour in ("red", "green", "blue"))
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=100)
    assert len(read_all(tmp_path / "a.gif")) == 3


def test_folder_is_played_in_counting_order_without_stray_files(tmp_path):
    for number, name in [(1, "frame1.png"), (2, "Frame2.PNG"), (10, "frame10.png")]:
        cv2.imencode(".png", np.full((8, 8, 3), number, np.uint8))[1].tofile(tmp_path / name)
    for stray in (".DS_Store", "._frame1.png", "notes.txt"):
        (tmp_path / stray).write_text("x")
    assert [(frame.image[0, 0, 0], frame.time_s) for frame in read_all(tmp_path, fps=2)] == [(1, 0), (2, 0.5), (10, 1)]


def test_slow_recording_at_real_speed_keeps_a_heartbeat(tmp_path):
    started_s = time.monotonic()
    frames = read_all(write_video(tmp_path / "slow.avi", [flat_frame(1)] * 2, fps=1), realtime=True)
    assert time.monotonic() - started_s >= 1
    assert [frame.image is not None for frame in frames] == [True, False, True]


def test_video_that_is_cut_short_is_an_error_after_its_frames(tmp_path):
    video = write_video(tmp_path / "cut.avi", [flat_frame(1)] * 100)
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    with pytest.raises(UserError, match=r"stops after \d"):
        read_all(video)


def test_dead_stream_is_named_without_its_password():
    port = free_port()
    with pytest.raises(UserError, match=f"rtsp://127.0.0.1:{port} gives no picture") as refusal:
        read_all(f"rtsp://admin:hunter2@127.0.0.1:{port}/password=hunter2")
    assert "hunter2" not in str(refusal.value)


def test_slow_reader_gets_the_newest_frame(camera):
    with open_source(camera.url, 10, None) as source:
        first = next(source.frames)
        camera.frame = flat_frame(1)
        time.sleep(1)
        second = next(source.frames)
    assert (first.index, second.index > 5) == (0, True)
    assert np.abs(second.image.astype(int) - flat_frame(1)).mean() < 5


@pytest.mark.parametrize(
    ("source", "target", "api"),
    [
        ("2", 2, cv2.CAP_V4L2),
        ("/dev/video1", "/dev/video1", cv2.CAP_V4L2),
        ("csi://1", devices.csi_pipeline(1), cv2.CAP_GSTREAMER),
    ],
)
def test_local_cameras_are_opened_through_the_right_backend(monkeypatch, source, target, api):
    opened, real_capture = [], cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda *arguments: opened.append(arguments) or real_capture())
    monkeypatch.setattr(cv2, "getBuildInformation", lambda: "GStreamer:   YES (1.20.3)")
    assert list(device_named(source).pictures()) == []
    assert opened == [(target, api)]


def test_read_that_never_returns_is_abandoned_for_a_new_one(monkeypatch):
    monkeypatch.setattr(live, "HUNG_AFTER_S", 2)
    release, captures = threading.Event(), []

    class HangsOnce:
        def __init__(self):
            captures.append(self)
            self.reads = 0

        def read(self):
            self.reads += 1
            release.wait(60 if self is captures[0] and self.reads > 1 else 0.05)
            return True, flat_frame(1)

        def release(self):
            self.is_released = True

    with closing(live.LiveCamera(Device("a stand-in", "", lambda: devices.read_until_failure(HangsOnce())))) as camera:
        camera.open()
        frames = list(islice(camera.frames(), 9))
    release.set()
    assert ("stalled" in [frame.fault for frame in frames], frames[-1].image is not None) == (True, True)
    assert captures[1].is_released


def test_phone_video_plays_upright(tmp_path, monkeypatch):
    image = np.zeros((48, 64, 3), np.uint8)
    image[:24, :32] = 255
    writer = cv2.VideoWriter(str(path := tmp_path / "phone.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 10, (64, 48))
    writer.write(image)
    writer.release()
    content = bytearray(path.read_bytes())
    struct.pack_into(">5i", content, content.rindex(b"tkhd") + 44, 0, 1 << 16, 0, -1 << 16, 0)  # a quarter turn
    path.write_bytes(content)

    def as_in_opencv_4_11(*arguments, real=cv2.VideoCapture):
        (capture := real(*arguments)).set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
        return capture

    monkeypatch.setattr(cv2, "VideoCapture", as_in_opencv_4_11)
    assert np.abs(read_all(path)[0].image.astype(int) - np.rot90(image, -1)).mean() < 5


@pytest.mark.parametrize("password", ["p@ssword#1", "1234#abc", "a[b]c", "two words", "a:b", "grüße", "a%2Fb"])
def test_password_as_typed_is_sent_whole_and_never_shown(password):
    address = parse_address(f" RTSP://admin:{password}@10.0.0.5:554/live?channel=1")
    url = urlsplit(address.url)
    assert address.name == "rtsp://10.0.0.5:554"
    assert (url.hostname, unquote(url.password), url.query) == ("10.0.0.5", unquote(password), "channel=1")


@pytest.mark.parametrize("password", ["1234/abc", "12?ab", "p@ss/word", "ab/cd"])
def test_password_that_reads_as_a_host_is_refused(password):
    with pytest.raises(UserError, match="%2F"):
        parse_address(f"rtsp://admin:{password}@10.0.0.5/live")


def test_password_in_the_path_is_sent_as_it_is():
    address = parse_address(url := "rtsp://10.0.0.5:554/user=admin&password=p@ss")
    assert (address.url, address.name) == (url, "rtsp://...")


@pytest.mark.parametrize("start", ["rtsp:/", "rtsp:", "rtsp//", "rtsp;//", ""])
@pytest.mark.parametrize("rest", ["admin:hunter2@10.0.0.5/live", "10.0.0.5/user=admin&password=hunter2"])
def test_mistyped_url_is_not_repeated(start, rest):
    with pytest.raises(UserError, match="does not exist") as refusal:
        read_all(start + rest)
    assert "hunter2" not in str(refusal.value)


def test_half_written_frame_is_left_out_but_many_are_refused(tmp_path):
    for number in range(4):
        cv2.imwrite(str(tmp_path / f"{number}.jpg"), flat_frame(1))
    (tmp_path / "3.jpg").write_bytes((tmp_path / "3.jpg").read_bytes()[:900])
    assert [frame.index for frame in open_recording(tmp_path, 10)] == [0, 1, 2]
    (tmp_path / "1.jpg").write_bytes(b"")
    with pytest.raises(UserError, match=r"3\.jpg"):
        list(open_recording(tmp_path, 10))
