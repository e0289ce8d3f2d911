"""Adapt SFace to covers and damage: a low-rank change to its later layers, taught by the unchanged network.

The adapted network sees a harmed chip, and must give the embedding that SFace gives for the clean one.
No names are used.
"""

import numpy as np
import torch
from fit_chips import Chips
from fit_vision import SEED, pictures
from torch.nn import functional

from sparseface.vision import networks
from sparseface.vision.landmarks import FRONTAL_ZOOM
from sparseface.vision.sface import ADAPTER_PARTS, STRIDES, standardised

FIRST_LAYER, RANK = 7, 24  # the layers before it have large maps, and would double the time
STEPS, WARM_UP, BATCH, RATE = 3000, 20, 16, 4e-3
KEPT = 0.7  # of the change; all of it suits drawn covers a little better, and real masks and profiles less well
DISTANCE_WEIGHT = 0.25  # beside the cosine; it keeps the length a measure of quality
# The embedding must also be nearer to its own face than to the last few thousand, or it settles for an average one.
RIVALS, RANKING_WEIGHT, TEMPERATURE, MARGIN, SAME_PERSON = 6000, 0.18, 0.06, 6, 0.42
HALF = torch.bfloat16


class Activation(torch.autograd.Function):
    """PReLU with fixed slopes. PyTorch's own takes twice as long as all the rest of a step."""

    @staticmethod
    def forward(context, values, slopes):
        context.save_for_backward(values, slopes)
        return torch.addcmul(values, values.clamp(max=0), slopes - 1)

    @staticmethod
    def backward(context, slope):
        values, slopes = context.saved_tensors
        return torch.lerp(torch.ops.aten.threshold_backward(slope, values, 0), slope, slopes), None


class Student:
    def __init__(self, network, chips):
        self.layers = [[torch.tensor(part) for part in layer] for layer in network.layers]
        head, self.offset = map(torch.tensor, network.head())
        self.head = head.T.contiguous().to(HALF)
        self.teacher = [[part.to(HALF) for part in layer] for layer in self.layers]
        # Changes are in units of each channel's spread and weights, so that one learning rate suits all layers.
        self.spreads, self.changes = [], {}
        self.embed(chips, self.teacher, self.spreads)
        for k in range(FIRST_LAYER + 1, len(self.layers), 2):
            inputs, outputs = self.layers[k][0].shape
            down = torch.randn(inputs, RANK) / inputs**0.5
            self.changes[k] = [down, torch.zeros(RANK, outputs), torch.zeros(2, outputs)]
        self.parameters = [part.requires_grad_() for change in self.changes.values() for part in change]

    def adapter(self, k, share=1.0):
        """As ``SFace.adapted`` takes it."""
        down, up, (bias, gain) = self.changes[k]
        norms = self.layers[k][0].norm(dim=0)
        return down, share * up * norms / 4, share * torch.stack([bias * self.spreads[k], gain])

    def adapted(self):
        layers = list(self.teacher)
        for k in self.changes:
            (weights, (bias, slopes)), (down, up, (shift, gain)) = self.layers[k], self.adapter(k)
            layers[k] = ((weights + down @ up) * (1 + gain)).to(HALF), torch.stack([bias + shift, slopes]).to(HALF)
        return layers

    def embed(self, chips, layers, spreads=None):
        maps = torch.tensor(standardised(np.array(chips))).to(HALF)
        for k, (weights, constants) in enumerate(layers):
            if k and k % 2 == 0:
                maps = functional.linear(maps, weights.T, constants[0])
            else:
                stride, groups = (STRIDES[k // 2], weights.shape[1]) if k else (1, 1)
                filters = weights.T.reshape(weights.shape[1], -1, 3, 3)
                maps = functional.conv2d(maps.permute(0, 3, 1, 2), filters, constants[0], stride, 1, 1, groups)
                maps = maps.permute(0, 2, 3, 1)
            if spreads is not None:
                spreads.append(maps.float().std(dim=(0, 1, 2)))
            maps = Activation.apply(maps, constants[1].detach())
        return (maps.flatten(1) @ self.head).float() + self.offset


def fit():
    torch.manual_seed(SEED)
    torch.set_num_threads(1)
    chips = Chips(pictures(), FRONTAL_ZOOM, np.random.default_rng(SEED))
    student = Student(networks.sface(), [chips.pair().clean for _ in range(4 * BATCH)])
    optimiser = torch.optim.Adam(student.parameters, RATE, betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda k: min((k + 1) / WARM_UP, 1) * (1 - k / STEPS))
    rivals, cosines = torch.empty(0, len(student.offset)), []
    for step in range(1, STEPS + 1):
        clean, harmed = zip(*(chips.pair() for _ in range(BATCH)), strict=True)
        wanted, given = student.embed(clean, student.teacher), student.embed(harmed, student.adapted())
        rivals = torch.cat([functional.normalize(wanted), rivals[:RIVALS]])
        optimiser.zero_grad()
        _loss(given, wanted, rivals).backward()
        optimiser.step()
        schedule.step()
        cosines.append(functional.cosine_similarity(given, wanted).mean().item())
        if step % 100 == 0:
            print(f"adapter, step {step} of {STEPS}: mean cosine {np.mean(cosines[-100:]):.3f}", flush=True)
    return {
        f"adapter.{k}.{name}": part.detach().numpy().astype(np.float16)
        for k in student.changes
        for name, part in zip(ADAPTER_PARTS, student.adapter(k, KEPT), strict=True)
    }


def _loss(given, wanted, rivals):
    cosine = functional.cosine_similarity(given, wanted)
    distance = (given - wanted).square().sum(1) / wanted.square().sum(1)
    others = (functional.normalize(given) @ rivals.T).masked_fill(rivals[: len(given)] @ rivals.T > SAME_PERSON, -1)
    ranking = functional.softplus((others / TEMPERATURE).logsumexp(1) - cosine / TEMPERATURE + MARGIN, beta=0.5)
    return (1 - cosine + DISTANCE_WEIGHT * distance + RANKING_WEIGHT * ranking).mean()
