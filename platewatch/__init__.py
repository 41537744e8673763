"""How much food is left on a plate. See docs/python.md."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from platewatch.deploy.errors import UserError as UserError
    from platewatch.deploy.meal.comparison import Comparison as Comparison
    from platewatch.deploy.meal.record import State as State
    from platewatch.deploy.outputs.messages import Event as Event
    from platewatch.deploy.outputs.messages import Reading as Reading
    from platewatch.deploy.outputs.messages import Reply as Reply
    from platewatch.deploy.perception.piece import Piece as Piece
    from platewatch.deploy.station.stills import Segmentation as Segmentation
    from platewatch.monitor import Monitor as Monitor
    from platewatch.photos import compare as compare
    from platewatch.photos import segment as segment
else:
    _HOMES = {
        "Monitor": "monitor",
        "segment": "photos",
        "compare": "photos",
        "Comparison": "deploy.meal.comparison",
        "Event": "deploy.outputs.messages",
        "Piece": "deploy.perception.piece",
        "Reading": "deploy.outputs.messages",
        "Reply": "deploy.outputs.messages",
        "Segmentation": "deploy.station.stills",
        "State": "deploy.meal.record",
        "UserError": "deploy.errors",
    }
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        """The machinery is imported on first use, so that `platewatch --help` is quick."""
        if name not in _HOMES:
            raise AttributeError(f"module 'platewatch' has no attribute {name!r}")
        return getattr(importlib.import_module(f"platewatch.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
