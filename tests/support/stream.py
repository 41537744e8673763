"""An MJPEG camera on loopback that can be unplugged, or made to hang."""

import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2


class StreamCamera:
    def __init__(self, frame, fps=15):
        self.frame, self.mode = frame, "on"
        camera = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                if camera.mode == "unplugged":
                    return
                self.send_response(200)
                self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
                self.end_headers()
                with suppress(ConnectionError):
                    while camera.mode != "unplugged":
                        if camera.mode == "on":
                            jpeg = cv2.imencode(".jpg", camera.frame)[1].tobytes()
                            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                            self.wfile.write(head.encode() + jpeg + b"\r\n")
                        time.sleep(1 / fps)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/video"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.mode = "unplugged"
        self._server.shutdown()
        self._server.server_close()
