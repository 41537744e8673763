"""No event is lost through `kill -9` and broker restarts: python -m benchmarks.kills [ROUNDS]"""

import sys
import tempfile
from pathlib import Path

from tests.support.killing import kill_repeatedly

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        print(kill_repeatedly(Path(temporary), int(sys.argv[1]) if len(sys.argv) > 1 else 200))
