"""Models of the transformers library, from the model hub or from a folder."""

from typing import Any

import torch

from platewatch.deploy.errors import UserError
from platewatch.training.precision import best_device, has_fast_bfloat16


def pretrained(kind: str, name: str, **options: Any) -> Any:
    import transformers  # noqa: PLC0415  (slow to import)

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return getattr(transformers, kind).from_pretrained(name, **options)
    except (OSError, ValueError):
        raise UserError(
            f"The model {name} cannot be fetched from huggingface.co, nor read as a folder. "
            "Copy its files from a machine that can fetch them."
        ) from None


def pretrained_network(kind: str, name: str) -> Any:
    dtype = torch.bfloat16 if has_fast_bfloat16() else torch.float32
    return pretrained(kind, name, dtype=dtype, use_safetensors=True).eval().to(best_device())
