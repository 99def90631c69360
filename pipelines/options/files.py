"""The files that a job takes, declared once for the CLI, HTTP and manifests."""

from typing import NamedTuple


class InputFile(NamedTuple):
    name: str  # This is its name in Python, on the command line and in manifests.
    http_name: str
    description: str
    positional: bool = False  # Whether it is an argument on the command line, and not a flag.
    required: bool = False
    or_option: bool = False  # Whether an option of the same name can take a word in its place.


SPEECH_FILES = (
    InputFile(
        "script",
        "script",
        "A text file to read aloud, or SRT or VTT subtitles to say at their times, in place of audio.",
    ),
    InputFile("lexicon", "lexicon", "A file of pronunciations, with WORD=SPELLING on each line."),
    InputFile("font", "font", "A TrueType or OpenType font, for captions that are drawn on the video."),
)
BACKGROUND = InputFile(
    "background", "background", "A picture or a video, to show behind the person.", or_option=True
)
LOGO = InputFile("logo", "logo", "A picture to show in a top corner, which may be transparent.")
MUSIC = InputFile("music", "music", "Music to play under the speech. It loops, ducks and fades out.")
LAYOUT_FILES = (BACKGROUND, LOGO, MUSIC)
DUB_FILES = (
    InputFile("video", "video", "Footage of someone who is to speak.", positional=True, required=True),
    InputFile("audio", "audio", "Speech, in an audio or video file.", positional=True),
    InputFile("person", "person", "A photo of who is to speak, if not the main speaker."),
    *SPEECH_FILES,
    *LAYOUT_FILES,
)
ANIMATE_FILES = (
    InputFile("portrait", "image", "A picture with a face.", positional=True, required=True),
    InputFile("audio", "audio", "Speech, in an audio or video file.", positional=True),
    InputFile(
        "driving", "driving_video", "A video to take the head's motion from, and without audio the sound."
    ),
    InputFile("keypoints", "keypoints", "The head's motion, as .npz, .npy or .pth."),
    *SPEECH_FILES,
    *LAYOUT_FILES,
)
