"""Trains the lip network: `python -m training.lite.speech FOLDER`. A CPU is enough."""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional as F

from talkface.pipelines.engines.lite.engine import load_encoders, wav2vec2
from talkface.pipelines.engines.lite.lip_network import FEATURES, MEMBERS, VOICE, LipNetwork
from talkface.pipelines.engines.lite.lips import CONTROLS, GAP, TEETH, WIDTH
from training.lite.clips import FPS, Clip, list_clips
from training.lite.letters import spell
from training.lite.shapes import fit_controls
from training.lite.takes import Take, make_takes, read_sound
from training.lite.truth import Truth, align, correlation, read_truth

CROP, BATCH, STEPS = 72, 24, 900
IMPORTANCE = torch.tensor([4, 1.2, 0.4, 0.4, 0.2, 1])  # of each control


def inputs(take: Take) -> tuple[Tensor, Tensor]:
    return torch.from_numpy(take.features).float(), torch.from_numpy(take.voiced)


def perturb(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Makes a batch hard to learn by heart: mixes crops, shifts and drops channels, and drops steps."""
    other = torch.rand(BATCH, 1, 1) * 0.5 * (torch.rand(BATCH, 1, 1) > 0.25)
    x, y = torch.lerp(x, x.roll(1, 0), other.bfloat16()), torch.lerp(y, y.roll(1, 0).nan_to_num(), other)
    shift, kept = 0.7 * torch.randn(BATCH, 1, FEATURES), (torch.rand(BATCH, 1, FEATURES) > 0.55) / 0.45
    return torch.addcmul(shift.bfloat16(), x, kept.bfloat16()) * (torch.rand(BATCH, CROP, 1) > 0.35), y


def train(takes: list[Take], truths: dict[Clip, Truth], members: int, steps: int) -> LipNetwork:
    blank = np.zeros((1, CONTROLS + 2), np.float32)
    labels = torch.from_numpy(
        np.concatenate(
            [truths[t.clip].at(t.times) if t.clip else blank.repeat(len(t.times), 0) for t in takes]
        )
    )
    # Where a crop may start. Cleaner labels count more, and no speaker far more than another.
    lengths = Counter(t.clip and t.clip.speaker for t in takes for _ in t.times)
    chances = []
    for take in takes:
        share = 4 if take.clip is None else 2 if take.clip.studio else 1
        fits = np.arange(len(take.times)) <= len(take.times) - CROP
        chances.append(fits * share / np.sqrt(lengths[take.clip and take.clip.speaker]))
    starts = torch.multinomial(torch.from_numpy(np.concatenate(chances)), members * steps * BATCH, True)

    network = LipNetwork(members)
    some = torch.from_numpy(np.concatenate([take.features[take.voiced > 0][::10] for take in takes])).float()
    network.centre, network.spread = some.mean(0), some.std(0)
    spreads = torch.from_numpy(np.nanstd(labels[:, :CONTROLS].numpy(), 0))
    labels[:, :CONTROLS] /= spreads
    features = torch.cat([network.normalise(*inputs(take)).bfloat16() for take in takes])
    for member, batches in zip(network.members, starts.view(members, steps, BATCH)):
        optimiser = torch.optim.AdamW(member.parameters(), weight_decay=2, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=steps, pct_start=0.1)
        for batch in batches:
            rows = batch[:, None] + torch.arange(CROP)
            x, y = perturb(features[rows], labels[rows])
            with torch.autocast("cpu", torch.bfloat16):
                output = member(x)
            optimiser.zero_grad()
            loss(output.float(), y).backward()
            optimiser.step()
            schedule.step()
    network.gain = spreads
    return network.eval().requires_grad_(False)


def loss(output: Tensor, labels: Tensor) -> Tensor:
    known, labels = labels.isfinite(), labels.nan_to_num()
    error, mask = (output - labels)[..., :CONTROLS], known[..., :CONTROLS]
    # Much of the error is a speaker's habit, which sound cannot tell: count a crop's mean error less.
    error = (error - 0.8 * (error * mask).sum(1, keepdim=True) / (mask.sum(1, keepdim=True) + 1)) * mask
    change = (error[:, 2:] - error[:, :-2]) * (mask[:, 2:] & mask[:, :-2])
    fit = (error.square().mean((0, 1)) + 0.5 * change.square().mean((0, 1))) @ IMPORTANCE
    logits = F.binary_cross_entropy_with_logits(
        output[..., VOICE:],
        labels[..., VOICE:],
        known[..., VOICE:].float(),
        pos_weight=torch.tensor([1, 2.0]),
    )
    return fit + 3 * logits


def restore_range(network: LipNetwork, takes: list[Take], truths: dict[Clip, Truth]) -> None:
    """Sets the network's gain and offset so that its natural speech moves as far as the real lips did."""
    natural = [(t, truths[t.clip]) for t in takes if t.clip and not t.clip.studio]
    real = np.concatenate([truth.at(t.times)[:, :CONTROLS] for t, truth in natural])
    raw = np.concatenate([network.raw(*inputs(t))[:, :CONTROLS] for t, _ in natural])
    spoken = np.isfinite(real[:, GAP]) & real.any(1)
    real, raw = real[spoken], raw[spoken]
    gain = np.minimum(real.std(0) / raw.std(0), 1.5 * network.gain.numpy())
    network.gain, network.offset = torch.from_numpy(gain), torch.from_numpy(real.mean(0) - gain * raw.mean(0))


def score(network: LipNetwork, takes: list[Take], truths: dict[Clip, Truth]) -> dict[str, float]:
    """On the clean takes: correlations with the real lips, and the share of p, b and m with shut lips."""
    results = defaultdict(list)
    for take in takes:
        if take.clip and take.clean:
            truth, made = truths[take.clip], network(*inputs(take)).numpy()
            inside = (take.times > 0) & (take.times < len(truth.controls) / FPS)
            made, times = made[inside], take.times[inside]
            real = truth.at(times)
            for name, column in (("gap", GAP), ("width", WIDTH), ("teeth", TEETH)):
                results[f"{take.clip.set} {name}"].append(correlation(made[:, column], real[:, column]))
            results[f"{take.clip.set} range"].append(made[:, GAP].std() / np.nanstd(real[:, GAP]))
            results[f"{take.clip.set} shut"] += [
                made[abs(times - t) < 0.09, GAP].min() < 0.1 for t in truth.closures
            ]
    return {name: round(float(np.mean(values)), 3) for name, values in sorted(results.items())}


def cross_validate(takes: list[Take], truths: dict[Clip, Truth], folds: int) -> None:
    speakers = sorted({clip.speaker for clip in truths})
    for fold in range(folds):
        held = [t for t in takes if t.clip and t.clip.speaker in speakers[fold::folds]]
        rest = [t for t in takes if not t.clip or t.clip.speaker not in speakers[fold::folds]]
        network = train(rest, truths, 1, STEPS)
        restore_range(network, rest, truths)
        print(f"fold {fold}:", score(network, held, truths), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds clips.csv")
    parser.add_argument("--output", type=Path, default=Path("model_ckpts/lite/lips.safetensors"))
    parser.add_argument(
        "--folds", type=int, default=0, help="first cross-validate over the training speakers"
    )
    arguments = parser.parse_args()

    torch.manual_seed(0)
    clips = list_clips(arguments.folder, "train")
    controls, modes = fit_controls(clips)
    takes = make_takes(clips, load_encoders(wav2vec2(), "cpu"))
    sounds = {take.clip: read_sound(take.clip.path) for take in takes if take.clip}
    truths = {clip: read_truth(controls[clip], sound, spell(sound)) for clip, sound in sounds.items()}
    truths = align(truths, takes)
    takes = [take for take in takes if take.clip is None or take.clip in truths]
    cross_validate(takes, truths, arguments.folds)
    network = train(takes, truths, MEMBERS, STEPS)
    restore_range(network, takes, truths)
    state = {key: value.half() for key, value in network.state_dict().items()}
    save_file(state | {"modes": torch.from_numpy(modes).contiguous()}, arguments.output)


if __name__ == "__main__":
    main()
