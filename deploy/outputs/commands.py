"""Commands on their way from MQTT or the dashboard to the loop. Nothing that arrives here can hurt the station."""

import base64
import io
import json
import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from PIL import Image
from pydantic import ValidationError

from platewatch.deploy.arrays import Bgr, size_of
from platewatch.deploy.clock import steady_s
from platewatch.deploy.errors import UserError, describe_invalid
from platewatch.deploy.media.depth import Depth, read_depth_png
from platewatch.deploy.media.photos import upright_pixels
from platewatch.deploy.outputs.messages import Command, Reply
from platewatch.deploy.outputs.stamping import Stamper

MAX_COMMAND_BYTES, MAX_BYTES_WITH_IMAGE = 4096, 4_000_000
IMAGE_SIDE_PX = (64, 4096)
MAX_PER_S = 30  # carried out; as many again are refused with a reply, and the rest are dropped
MAX_IMAGES_WAITING = 4
REMEMBERED_IDS, REMEMBERED_WITH_PIECES = 2000, 50
RETAINED_IS_IGNORED = "A retained command on %r is ignored. Send commands without retain."

Send = Callable[[Reply], None]


@dataclass(frozen=True, eq=False)
class Request:
    command: Command
    received_s: float
    send: Send
    image: Bgr | None = None
    depth: Depth | None = None


class Inbox:
    def __init__(self, stamper: Stamper, is_on_request: bool = False, has_camera: bool = True) -> None:
        self._stamper = stamper
        self._is_on_request = is_on_request
        self._has_camera = has_camera
        self._lock = threading.Lock()
        self._waiting: deque[Request] = deque()
        self._replies: OrderedDict[str | int, Reply | None] = OrderedDict()
        self._with_pieces: deque[str | int] = deque()
        self._arrived = threading.Event()
        self._serving: Future[None] | None = None
        self._second, self._count = 0, 0

    def receive(self, payload: bytes, send: Send) -> None:
        def refuse(command_id: str | int | None, error: str) -> None:
            send(
                Reply(station=self._stamper.station, source=self._stamper.source, id=command_id, ok=False, error=error)
            )

        now_s = steady_s()
        limit = MAX_BYTES_WITH_IMAGE if self._is_on_request else MAX_COMMAND_BYTES
        self._count = self._count + 1 if int(now_s) == self._second else 1
        self._second = int(now_s)
        if self._count > 2 * MAX_PER_S:
            return None
        if len(payload) > limit:
            advice = "" if self._is_on_request else "; only a station with --trigger request takes an image"
            return refuse(_id_in(payload), f"the command is over {limit} bytes{advice}")
        try:
            command = Command.model_validate_json(payload)
            image, bare = self._image_in(command), command.model_copy(update={"image": None, "depth": None})
            request = Request(bare, now_s, send, image, _depth_in(command, image))
        except ValidationError as error:
            return refuse(_id_in(payload), f"not a valid command ({describe_invalid(error)})")
        except (ValueError, UserError) as error:
            return refuse(_id_in(payload), str(error))
        with self._lock:
            images = sum(each.image is not None for each in (*self._waiting, request))
            if command.id in self._replies:
                if earlier := self._replies[command.id]:
                    send(earlier)
            elif self._count > MAX_PER_S or len(self._waiting) >= MAX_PER_S or images > MAX_IMAGES_WAITING:
                refuse(command.id, f"too many commands; the limit is {MAX_PER_S} a second")
            else:
                self._waiting.append(request)
                self._replies[command.id] = None
                if len(self._replies) > REMEMBERED_IDS:
                    self._replies.popitem(last=False)
                self._arrived.set()
        return None

    def take(self, captured_s: float) -> list[Request]:
        """In order, up to the first that needs a frame captured later than this."""
        taken = []
        with self._lock:
            while self._waiting and self._is_ready(self._waiting[0], captured_s):
                taken.append(self._waiting.popleft())
        return taken

    def raise_if_failed(self) -> None:
        """What went wrong while answering at once stops the station, as it would in the loop."""
        if self._serving and self._serving.done():
            self._serving.result()

    def answer(self, request: Request, reply: Reply) -> None:
        request.send(reply)
        with self._lock:
            if request.command.id in self._replies:
                self._replies[request.command.id] = reply
            if reply.pieces:
                self._with_pieces.append(request.command.id)
            # They take much memory, and a robot must not aim at what was there so many looks ago.
            has_too_many = len(self._with_pieces) > REMEMBERED_WITH_PIECES
            if has_too_many and (old := self._replies.get(self._with_pieces.popleft())):
                old.pieces = None

    @contextmanager
    def answering_at_once(self, answer: Callable[[], None]) -> Iterator[None]:
        """On request, call `answer` from another thread whenever a command has come."""
        if not self._is_on_request:
            yield
            return
        closing = threading.Event()

        def serve() -> None:
            while self._arrived.wait() and not closing.is_set():
                self._arrived.clear()
                answer()

        with ThreadPoolExecutor(1, "requests") as thread:
            self._serving = thread.submit(serve)
            try:
                yield
            finally:
                closing.set()
                self._arrived.set()

    def _is_ready(self, request: Request, captured_s: float) -> bool:
        needs_no_frame = self._is_on_request and (request.command.command != "measure" or request.image is not None)
        return needs_no_frame or request.received_s <= captured_s

    def _image_in(self, command: Command) -> Bgr | None:
        if command.image is None:
            if command.command == "measure" and not self._has_camera:
                raise ValueError("this station has no camera; send a JPEG as `image`")
            return None
        if not self._is_on_request or command.command != "measure":
            raise ValueError("only `measure` takes an image, and only with --trigger request")
        try:
            with Image.open(io.BytesIO(base64.b64decode(command.image)), formats=["JPEG"]) as image:
                if all(IMAGE_SIDE_PX[0] <= side_px <= IMAGE_SIDE_PX[1] for side_px in image.size):
                    return upright_pixels(image)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            raise ValueError("`image` is not a whole JPEG in base64") from None
        raise ValueError(f"each side of `image` must be from {IMAGE_SIDE_PX[0]} to {IMAGE_SIDE_PX[1]} pixels")


def _depth_in(command: Command, image: Bgr | None) -> Depth | None:
    if command.depth is None:
        return None
    if image is None:
        raise ValueError("`depth` needs the `image` that it is aligned with")
    return Depth.of(read_depth_png(base64.b64decode(command.depth), "`depth`"), command.intrinsics, size_of(image))


def _id_in(payload: bytes) -> str | int | None:
    """So that the sender of a faulty command can tell that the refusal is theirs."""
    try:
        return Command(id=json.loads(payload[: 2 * MAX_BYTES_WITH_IMAGE])["id"], command="measure").id
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
