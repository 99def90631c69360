"""Makes the library of idle motion from natural speech: `python -m training.idle_motion.build FOLDER`."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import median_filter
from scipy.signal import find_peaks, lfilter

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.driving.mesh_to_motion import (
    MeshMeasurements,
    measure_mesh,
    measurements_to_motion,
)
from talkface.pipelines.motion.idle import library
from talkface.pipelines.motion.idle.library import FPS, GAP_AVERAGE_SECONDS
from talkface.pipelines.motion.motion import Expression, Eyes, Lips, Motion
from talkface.pipelines.tracking.smoothing import smooth
from training.clips.dataset import list_clips

JITTER_FRAMES = 1.3  # Smoothing of this deviation removes the mesh's jitter.
DRIFT_SECONDS = 6  # Slower changes of pose are removed.
AMPLITUDE_NORMALIZATION = 0.7  # At 1, every speaker would move as far as the median speaker.
# These gains restore what crossfades and the choice of near poses take away in motion matching.
YAW_GAIN = 1.08
ROLL_GAIN = 1.25
BROW_SHARE = 0.8  # The rest of the brows' motion is added on stressed syllables.
BLINK_FRAMES = 11  # A median filter of this length removes blinks.
MAX_LID = 0.2  # Between blinks, the lids move by at most this share of a blink.
BROW_RANGE_CM = (-0.2, 0.45)
COMPENSATION_CM_PER_RAD = (0.7, -0.6)  # The irises shift so with yaw and pitch, to stay on the viewer.
# The eyes lead the head: they go LEAD_SHARE of the way to where it will be LEAD_FRAMES later.
LEAD_FRAMES = 4
LEAD_SHARE = 0.8
GLANCE_SHARE = 0.4  # Only this share of a glance is kept, since many speakers read a teleprompter.
MAX_GLANCE_CM = 0.06
BLINK_GAP_SECONDS = (1.8, 7)  # Only gaps in this range are kept, since short clips have too many short ones.


def rotation_spread(motion: Motion) -> float:
    """Returns how far the head turns about its mean pose, as a deviation in radians."""
    head = motion.head
    return float(np.sqrt(head.pitch_rad.var() + head.yaw_rad.var() + head.roll_rad.var()))


def clean_motion(motion: Motion, median_spread: float) -> Motion:
    """Removes jitter, drift, blinks and lip motion, and makes the gaze follow the head."""
    steady = motion.map(lambda values: smooth(values, JITTER_FRAMES) - smooth(values, DRIFT_SECONDS * FPS))
    head = steady.head.scaled((median_spread / rotation_spread(steady)) ** AMPLITUDE_NORMALIZATION)
    head = replace(head, yaw_rad=head.yaw_rad * YAW_GAIN, roll_rad=head.roll_rad * ROLL_GAIN)
    gaze = []
    for measured, angle, cm_per_rad in zip(
        (motion.eyes.gaze_x_cm, motion.eyes.gaze_y_cm),
        (head.yaw_rad, head.pitch_rad),
        COMPENSATION_CM_PER_RAD,
    ):
        measured = median_filter(measured, BLINK_FRAMES)
        glance = (measured - np.polyval(np.polyfit(angle, measured, 1), angle)) * GLANCE_SHARE
        upcoming_turn = angle[np.minimum(np.arange(len(angle)) + LEAD_FRAMES, len(angle) - 1)] - angle
        gaze.append(
            cm_per_rad * (angle - LEAD_SHARE * upcoming_turn) + glance.clip(-MAX_GLANCE_CM, MAX_GLANCE_CM)
        )
    lids = smooth(median_filter(motion.eyes.blink, BLINK_FRAMES), JITTER_FRAMES)
    # A blink pulls the mesh's brows down with it.
    brows_cm = smooth(median_filter(steady.expression.brows_cm, (BLINK_FRAMES, 1)), JITTER_FRAMES)
    expression = replace(
        Expression.at_rest(len(motion)),
        brows_cm=(BROW_SHARE * brows_cm).clip(*BROW_RANGE_CM),
        cheeks_cm=steady.expression.cheeks_cm,
    )
    eyes = Eyes((lids - np.median(lids)).clip(-MAX_LID, MAX_LID), *gaze)
    return replace(steady, lips=Lips.at_rest(len(motion)), head=head, eyes=eyes, expression=expression)


def speech_cues(gap_cm: Floats) -> Floats:
    """Returns the lip gap averaged over each time scale in GAP_AVERAGE_SECONDS, for motion matching."""
    shares = 1 / (GAP_AVERAGE_SECONDS * FPS)
    return np.column_stack([lfilter([share], [1, share - 1], gap_cm) for share in shares])


def measure_blinks(motions: list[Motion]) -> tuple[Floats, Floats]:
    """Returns the median blink, scaled to close fully, and the seconds between blinks."""
    curves, gaps = [], []
    for lids in (motion.eyes.blink for motion in motions):
        peaks, _ = find_peaks(lids, height=0.8, prominence=0.6, distance=FPS // 2)
        curves += [lids[peak - 3 : peak + 8] for peak in peaks if 3 <= peak <= len(lids) - 8]
        gaps += list(np.diff(peaks) / FPS)
    curve = np.median(curves, 0)
    curve -= np.linspace(curve[0], curve[-1], len(curve))
    typical_gaps = [gap for gap in gaps if BLINK_GAP_SECONDS[0] <= gap <= BLINK_GAP_SECONDS[1]]
    # The eyes stay closed for a frame's time, so that no frame rate from 25 up misses it.
    return np.insert(curve / curve.max(), curve.argmax(), 1).clip(0, 1), np.array(typical_gaps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds clips.csv")
    clips = [clip for clip in list_clips(parser.parse_args().folder, "train") if not clip.studio]
    motions = [
        measurements_to_motion(MeshMeasurements.join([measure_mesh(mesh) for mesh in clip.meshes()]))
        for clip in clips
    ]
    median_spread = float(
        np.median([rotation_spread(motion) for motion in motions if len(motion) >= 8 * FPS])
    )
    arrays = Motion.join([clean_motion(motion, median_spread) for motion in motions]).arrays()
    arrays = {name: values for name, values in arrays.items() if values.any()}
    arrays["cues"] = np.concatenate([speech_cues(motion.lips.gap_cm) for motion in motions])
    arrays["frames_left"] = np.concatenate([np.arange(len(motion))[::-1] for motion in motions])
    arrays["blink"], arrays["blink_gaps_seconds"] = measure_blinks(motions)
    np.savez_compressed(
        library.PATH, allow_pickle=False, **{k: v.astype(np.float16) for k, v in arrays.items()}
    )


if __name__ == "__main__":
    main()
