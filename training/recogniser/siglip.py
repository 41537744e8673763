"""SigLIP 2 (Tschannen et al., 2025), which puts pictures and words in one space."""

from collections.abc import Sequence
from itertools import batched

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from platewatch.deploy.arrays import Array, Bgr
from platewatch.deploy.progress import with_progress
from platewatch.training.pretrained import pretrained, pretrained_network

ENCODER = "google/siglip2-base-patch16-224"
PROMPTS = ["{}", "{} served on a canteen tray, seen from above."]
TEXT_TOKENS, TEXT_BATCH = 64, 32  # it was trained on texts that were padded to this length
PATCHES = 14  # across


@torch.inference_mode()
def embed_names(names: Sequence[str], prompts: Sequence[str] = PROMPTS, encoder: str = ENCODER) -> Array:
    """Unit vectors."""
    tokenizer, tower = pretrained("AutoTokenizer", encoder), pretrained_network("SiglipTextModel", encoder)
    texts = [prompt.format(name.lower()) for name in names for prompt in prompts]
    parts = []
    for batch in with_progress(list(batched(texts, TEXT_BATCH, strict=False)), "Embedding names"):
        tokens = tokenizer(batch, padding="max_length", max_length=TEXT_TOKENS, truncation=True, return_tensors="pt")
        parts.append(normalize(tower(tokens.input_ids.to(tower.device)).pooler_output.float()))
    return np.asarray(normalize(torch.cat(parts).reshape(len(names), len(prompts), -1).mean(dim=1)).cpu().numpy())


class LocalEmbedder:
    """The image tower, with its attention pooling confined to a window, since two foods often touch."""

    def __init__(self, encoder: str = ENCODER) -> None:
        tower = pretrained_network("SiglipVisionModel", encoder)
        self._tower = getattr(tower, "vision_model", tower)

    @torch.inference_mode()
    def __call__(self, images: Sequence[Bgr], windows: Array) -> Array:
        """`windows` is images x places x patches, of weights. Gives a unit vector for each place."""
        tower, head = self._tower, self._tower.head
        pixels = torch.from_numpy(np.stack(images)).flip(-1).permute(0, 3, 1, 2) / 127.5 - 1
        tokens = tower(pixels.to(head.probe)).last_hidden_state
        count, places, _ = windows.shape
        bias = torch.from_numpy(windows).clamp(min=1e-12).log().to(tokens)
        mask: Tensor = bias.repeat_interleave(head.attention.num_heads, dim=0)
        pooled = head.attention(head.probe.expand(count, places, -1), tokens, tokens, attn_mask=mask)[0]
        return np.asarray(normalize((pooled + head.mlp(head.layernorm(pooled))).float(), dim=-1).cpu().numpy())
