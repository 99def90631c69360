"""Trains the separator on a GPU: `python -m training.separation.train DATA WEIGHTS --seconds 1600`."""

import argparse
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from training.muon import Muon
from training.separation.mixtures import Mixer
from training.separation.network import Separator

LEARNING_RATE = 2e-3
WEIGHT_DECAY = 0.1
WARMUP_STEPS = 200
DECAY_SHARE = 0.7  # The learning rate falls linearly to zero over this last share of the time.
MAX_GRADIENT_NORM = 2.0
LOSS_SCALE = 256  # cuDNN runs the GRUs in float16, in which unscaled gradients would underflow.
REPORT_STEPS = 500

LEAK_WEIGHT = 5  # Speech that is left costs this many times as much as background that is lost.
ERROR_FLOOR = 1e-4  # An error 40 dB under the mixture is good enough.
# The error is also summed with each bin divided by this power of its energy. Quiet bins then count too, and
# they carry the consonants that make a leak intelligible.
WHITENING_EXPONENT = 0.6
WHITENED_WEIGHT = 0.5
SPEAKING_POWER = 3e-3  # A frame has speech above this share of the speech's mean power.
SPEAKING_FRAMES = 11  # The label spreads over this many frames, to cover onsets and short pauses.


def log_error(error: Tensor, power: Tensor) -> Tensor:
    return torch.log(error.sum(dim=(1, 2)) / (power.sum(dim=(1, 2)) + 1e-12) + ERROR_FLOOR).mean()


def losses(mask_logits: Tensor, speech_logits: Tensor, speech: Tensor, background: Tensor) -> Tensor:
    """Returns the three terms of the loss. `speech` and `background` are powers, (batch, frames, bins)."""
    mask = mask_logits.sigmoid()
    error = LEAK_WEIGHT * mask.square() * speech + (1 - mask).square() * background
    power = speech + background
    whitening = (power + 1e-5 * power.mean(dim=(1, 2), keepdim=True) + 1e-12) ** -WHITENING_EXPONENT
    frame_power = speech.sum(2)
    speaking = (frame_power > SPEAKING_POWER * frame_power.mean(1, keepdim=True)).float()
    speaking = functional.max_pool1d(speaking, SPEAKING_FRAMES, stride=1, padding=SPEAKING_FRAMES // 2)
    return torch.stack(
        [
            log_error(error, power),
            WHITENED_WEIGHT * log_error(error * whitening, power * whitening),
            functional.binary_cross_entropy_with_logits(speech_logits, speaking),
        ]
    )


def as_cuda_graph(step: Callable[[], None]) -> Callable[[], None]:
    """Records a step once. The GRUs launch thousands of small kernels, which would otherwise set the pace."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):  # The libraries choose their kernels and allocate in the first runs.
            step()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def train(data: Path, weights: Path, seconds: float, batch_size: int, device: torch.device) -> None:
    started = time.monotonic()
    mixer = Mixer(data / "train", batch_size, device)
    network = Separator().to(device)
    learning_rate = torch.zeros((), device=device)
    optimizer = Muon(list(network.parameters()), learning_rate, WEIGHT_DECAY)
    totals = torch.zeros(3, device=device)

    def step() -> None:
        sources, mixture = mixer.batch()
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda", cache_enabled=False):
            mask_logits, speech_logits = network(mixture)
        terms = losses(mask_logits, speech_logits, *sources)
        network.zero_grad()
        (LOSS_SCALE * terms.sum()).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), LOSS_SCALE * MAX_GRADIENT_NORM)
        for parameter in network.parameters():  # After an overflow, this leaves every gradient at zero.
            assert parameter.grad is not None
            parameter.grad.nan_to_num_()
        optimizer.step()
        totals.add_(terms.detach())

    def save() -> None:
        save_file({name: value.cpu().contiguous() for name, value in network.state_dict().items()}, weights)

    run_step = as_cuda_graph(step) if device.type == "cuda" else step
    totals.zero_()
    for steps in count(1):
        elapsed = time.monotonic() - started
        if elapsed > seconds:
            break
        learning_rate.fill_(
            LEARNING_RATE * min(steps / WARMUP_STEPS, 1, (1 - elapsed / seconds) / DECAY_SHARE)
        )
        run_step()
        means = (totals / REPORT_STEPS).tolist()  # Reading waits for the GPU, which keeps `elapsed` true.
        if steps % REPORT_STEPS == 0:
            print(f"step {steps}, {elapsed:.0f} s, losses", *(f"{mean:.3f}" for mean in means), flush=True)
            totals.zero_()
            save()
    save()
    print(f"Trained for {steps - 1} steps.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("weights", type=Path, help="the safetensors file to write")
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--device", type=torch.device, default="cuda")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    train(arguments.data, arguments.weights, arguments.seconds, arguments.batch_size, arguments.device)


if __name__ == "__main__":
    main()
