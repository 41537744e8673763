"""CAM and InferCam on the paper's kind of classifier, as in `benchmarks.tags masks`: python -m benchmarks.resnet_cam

A ResNet-50 at stride 16, with average pooling and one linear layer. Its last two stages are fine-tuned on the tags.
"""

import cv2
import numpy as np
import timm
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, conv2d

from benchmarks.tags import UNIMIB, tags_of
from platewatch.deploy.progress import with_progress
from platewatch.training.datasets.check import read_labelled_set
from platewatch.training.labelling.cam.inference import infer
from platewatch.training.labelling.cam.labeller import METHODS, as_mask, in_cells
from platewatch.training.labelling.cam.refinement import with_background
from platewatch.training.models.normalise import Normalise
from platewatch.training.scoring.scores import Confusion

EPOCHS, BATCH_SIZE, TRAINING_SIZE = 5, 4, (256, 192)
PHOTO_PX, CROP_PX = 384 * 288, 192 * 144
THRESHOLDS = np.arange(0.2, 0.71, 0.05)


def trained(photos, present):
    torch.manual_seed(0)
    network = timm.create_model("resnet50.a1_in1k", pretrained=True, num_classes=present.shape[1], output_stride=16)
    network.eval().requires_grad_(False)  # batches of four are too small for new statistics
    tuned = [*network.layer3.requires_grad_().parameters(), *network.layer4.requires_grad_().parameters()]
    optimiser = torch.optim.AdamW([{"params": tuned}, {"params": network.fc.requires_grad_().parameters()}])
    batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(photos)).split(BATCH_SIZE)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [2e-4, 5e-3], len(batches))
    pixels = Normalise()(torch.from_numpy(np.stack([cv2.resize(photo, TRAINING_SIZE) for photo in photos])))
    losses = []
    for batch in with_progress(batches, "Training"):
        flipped = pixels[batch].flip([side for side in (2, 3) if torch.rand(1) < 0.5])
        loss = binary_cross_entropy_with_logits(network(flipped), present[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
    print("loss by epoch:", np.reshape(losses, (EPOCHS, -1)).mean(axis=1).round(3), flush=True)
    return network


@torch.inference_mode()
def activations(network, image, labels, area_px):
    scale = np.sqrt(area_px / (image.shape[0] * image.shape[1]))
    pixels = Normalise()(torch.from_numpy(cv2.resize(image, None, fx=scale, fy=scale))[None])
    maps = conv2d(network.forward_features(pixels), network.fc.weight[labels, :, None, None])
    return maps[0].relu().permute(1, 2, 0).numpy()


def main(labelled):
    classes, tags = labelled.classes, [tags_of(example, labelled.classes) for example in labelled.examples]
    present = torch.tensor([[float(label in own) for label in range(len(classes))] for own in tags])
    network, totals = trained([example.read()[0] for example in labelled.examples], present), {}
    for example, labels in with_progress(list(zip(labelled.examples, tags, strict=True)), "Labelling"):
        photo, truth = example.read()
        truth = np.ascontiguousarray(truth[::2, ::2])

        def activate(images, labels=labels):
            return [activations(network, image, labels, CROP_PX) for image in images]

        plain = activations(network, photo, labels, PHOTO_PX) if labels else None
        for name, method in METHODS.items() if labels else ():
            maps = infer(in_cells(photo), plain, activate, method)
            for threshold in THRESHOLDS:
                mask = as_mask(with_background(maps, threshold), [0, *labels], truth.shape[::-1])
                own = totals.setdefault(name, {})
                own[threshold] = own.get(threshold, Confusion.empty(classes)) + Confusion.of(classes, truth, mask)
    for name, by_threshold in totals.items():
        threshold, best = max(by_threshold.items(), key=lambda pair: pair[1].mean_iou())
        print(f"{name}: mean IoU {best.mean_iou():.3f} at {threshold:.2f}, food IoU {best.food_iou():.3f}")


if __name__ == "__main__":
    main(read_labelled_set(UNIMIB))
