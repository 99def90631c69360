import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import PIL.Image
import pillow_heif
import pytest
import tifffile
from PIL import ExifTags, ImageCms

from talkface.pipelines.context import Context
from talkface.pipelines.errors import LimitError, UnreadableFileError
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.image.io import open_picture, read_image, write_image
from tests.media import make

PHOTO = PIL.Image.open(make.PORTRAIT).convert("RGB").crop((130, 20, 290, 220))
Turn = PIL.Image.Transpose
# What a camera stores, for each orientation that tells a viewer to undo it.
STORED = {
    2: Turn.FLIP_LEFT_RIGHT,
    3: Turn.ROTATE_180,
    4: Turn.FLIP_TOP_BOTTOM,
    5: Turn.TRANSPOSE,
    6: Turn.ROTATE_90,
    7: Turn.TRANSVERSE,
    8: Turn.ROTATE_270,
}


def error(image, expected):
    assert image.dtype == np.uint8
    return np.abs(image - np.asarray(expected.convert("RGB"), float)).mean()


def display_p3():
    """sRGB's profile with Display P3's primaries, as phones embed."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.2920, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for tag, xyz in primaries.items():
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(value * 65536) for value in xyz))
    return bytes(profile)


@pytest.mark.parametrize(
    ("suffix", "orientation"),
    [("jpg", n) for n in STORED] + [(suffix, 6) for suffix in ("heic", "webp", "avif", "png", "tiff")],
)
def test_photos_are_upright(tmp_path, suffix, orientation):
    exif = PIL.Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    PHOTO.transpose(STORED[orientation]).save(tmp_path / f"a.{suffix}", exif=exif.tobytes())
    assert error(read_image(tmp_path / f"a.{suffix}"), PHOTO) < 6
    assert read_image(tmp_path / f"a.{suffix}", max_size=50).shape == (50, 40, 3)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        ("P", "png"),
        ("P", "gif"),
        ("L", "jpg"),
        ("1", "png"),
        ("LA", "png"),
        ("CMYK", "jpg"),
        ("CMYK", "tiff"),
        ("LAB", "tiff"),
        ("RGB", "bmp"),
        ("P", "bmp"),
        ("RGB", "ppm"),
        ("RGB", "jp2"),
    ],
)
def test_colour_modes(tmp_path, mode, suffix):
    PHOTO.convert(mode).save(tmp_path / f"a.{suffix}")
    assert error(read_image(tmp_path / f"a.{suffix}"), PHOTO.convert(mode)) < 4


@pytest.mark.parametrize("suffix", ["png", "tiff"])
@pytest.mark.parametrize(("pixels", "mode"), [("gray16le", "L"), ("rgb48le", "RGB")])
def test_sixteen_bits(tmp_path, suffix, pixels, mode):
    PHOTO.convert(mode).save(tmp_path / "8.png")
    make.ffmpeg("-i", tmp_path / "8.png", f"-pix_fmt {pixels}", tmp_path / f"16.{suffix}")
    assert error(read_image(tmp_path / f"16.{suffix}"), PHOTO.convert(mode)) < 1


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize(
    ("kind", "white"),
    [
        *[("float32", white) for white in (1, 255, 65535)],
        ("float64", 1),
        ("int16", 2**15 - 1),
        *[("int32", white) for white in (255, 65535, 2**31 - 1)],
        ("uint32", 2**32 - 1),
    ],
)
def test_wide_samples_in_any_usual_range(tmp_path, mode, kind, white):
    tifffile.imwrite(
        tmp_path / "a.tiff",
        (np.asarray(PHOTO.convert(mode)) / 255 * white).astype(kind),
        photometric="rgb" if mode == "RGB" else None,
    )
    assert error(read_image(tmp_path / "a.tiff"), PHOTO.convert(mode)) < 1


def test_highlights_and_nan_do_not_darken_a_floating_point_picture(tmp_path):
    pixels = np.asarray(PHOTO) / np.float32(255)
    pixels[0, :3] = [[400], [np.nan], [np.inf]]
    tifffile.imwrite(tmp_path / "a.tiff", pixels, photometric="rgb")
    assert error(read_image(tmp_path / "a.tiff"), PHOTO) < 1


@pytest.mark.parametrize(
    "compression", ["tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg", "lzma", "zstd"]
)
def test_tiff_compressions(tmp_path, compression):
    PHOTO.save(tmp_path / "a.tiff", compression=compression)
    assert error(read_image(tmp_path / "a.tiff"), PHOTO) < 4


@pytest.mark.parametrize(("mode", "suffix"), [("RGBA", "png"), ("LA", "png"), ("P", "png"), ("RGBA", "tiff")])
def test_alpha_is_on_white(tmp_path, mode, suffix):
    pixels = np.array([[[0, 0, 0, 0], [0, 0, 0, 128], [0, 0, 0, 255]]], np.uint8)
    PIL.Image.fromarray(pixels).convert(mode).save(tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(read_image(tmp_path / f"a.{suffix}")[0, :, 1], [255, 127, 0], atol=1)


@pytest.mark.parametrize("suffix", ["png", "jpg", "heic", "webp", "avif"])
def test_a_wide_gamut_profile_is_applied(tmp_path, suffix):
    red_in_p3 = PIL.Image.new("RGB", (64, 64), (184, 67, 61))
    red_in_p3.save(tmp_path / f"a.{suffix}", icc_profile=display_p3(), quality=100)
    np.testing.assert_allclose(read_image(tmp_path / f"a.{suffix}")[32, 32], (199, 55, 55), atol=4)


@pytest.mark.parametrize(("transfer", "number"), [("smpte2084", 16), ("arib-std-b67", 18)])
def test_an_hdr_heic_has_the_colours_of_the_ordinary_picture(tmp_path, transfer, number):
    PHOTO.save(tmp_path / "a.png")
    pixels = make.ffmpeg(
        "-i",
        tmp_path / "a.png",
        f"-vf {make.as_hdr(transfer)},format=gbrp16le -pix_fmt rgb48le -f rawvideo -",
    )
    colours = {"color_primaries": 9, "transfer_characteristics": number, "matrix_coefficients": 9}
    pillow_heif.from_bytes("RGB;16", PHOTO.size, pixels).save(tmp_path / "a.hif", quality=95, **colours)
    assert error(read_image(tmp_path / "a.hif"), PHOTO) < 6
    assert read_image(tmp_path / "a.hif", max_size=51).shape == (51, 41, 3)


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_an_hdr_avif_has_the_colours_of_the_ordinary_picture(tmp_path, transfer):
    PHOTO.save(tmp_path / "a.png")
    options = f"-vf {make.as_hdr(transfer)}:m=2020_ncl -pix_fmt yuv420p10le -crf 5 -cpu-used 8"
    make.ffmpeg("-i", tmp_path / "a.png", options, tmp_path / "a.avif")
    assert error(read_image(tmp_path / "a.avif"), PHOTO) < 6


@pytest.mark.parametrize("suffix", ["heic", "avif", "webp", "bmp"])
@pytest.mark.parametrize("size", [(512, 600), (333, 201)])
def test_rows_that_a_decoder_pads(tmp_path, suffix, size):
    PHOTO.resize(size).save(tmp_path / f"a.{suffix}", quality=90)
    assert error(read_image(tmp_path / f"a.{suffix}"), PHOTO.resize(size)) < 4


def test_damaged_metadata_is_passed_over(tmp_path):
    PHOTO.save(tmp_path / "a.jpg", icc_profile=b"junk" * 50, exif=b"Exif\0\0II*\0\xff\xff\0\0junk")
    assert error(read_image(tmp_path / "a.jpg"), PHOTO) < 6


def test_a_motion_photo_or_animation_gives_its_first_picture(tmp_path):
    PHOTO.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[PHOTO.rotate(180)])
    with (tmp_path / "a.jpg").open("ab") as file:
        file.write(b"\0\0\0\x18ftypmp42")
    PHOTO.save(tmp_path / "webp.png", "WEBP", save_all=True, append_images=[PHOTO.rotate(180)])
    assert error(read_image(tmp_path / "a.jpg"), PHOTO) < 6
    assert error(read_image(tmp_path / "webp.png"), PHOTO) < 6


@pytest.mark.parametrize("size", [(8000, 6000), (16320, 12240)])
def test_large_photos_shrink_and_keep_their_shape(tmp_path, size):
    PIL.Image.new("L", size, 90).save(tmp_path / "a.jpg")
    image = read_image(tmp_path / "a.jpg", max_size=1920)
    assert image.shape == (1440, 1920, 3)
    assert (image == 90).all()


@pytest.mark.parametrize("suffix", ["png", "jpg", "heic", "webp", "avif", "tiff", "gif", "bmp", "jp2"])
@pytest.mark.parametrize("keep", [0.001, 0.02, 0.6])
def test_a_cut_off_picture_is_refused(tmp_path, suffix, keep):
    PHOTO.save(tmp_path / f"a.{suffix}")
    with pytest.raises(UnreadableFileError, match=f"a.{suffix}"):
        read_image(make.cut_off(tmp_path / f"a.{suffix}", keep))


@pytest.mark.parametrize("suffix", ["png", "jpg", "heic", "webp", "avif", "tiff", "gif", "bmp", "jp2"])
def test_a_picture_with_a_damaged_header_is_read_or_refused(tmp_path, suffix):
    PHOTO.resize((32, 40)).save(path := tmp_path / f"a.{suffix}")
    whole, random = path.read_bytes(), np.random.default_rng(0)
    for _ in range(25):
        data = bytearray(whole)
        data[random.integers(16, 200)] = random.choice([0, 255])
        path.write_bytes(data)
        with suppress(LimitError, UnreadableFileError):
            assert read_image(path, Context(Limits(pixels=10**6))).shape[2] == 3


def test_other_kinds_of_file_are_refused(tmp_path):
    PHOTO.save(tmp_path / "postscript.png", "EPS")
    for path in (tmp_path / "postscript.png", make.SPEECH):
        with pytest.raises(UnreadableFileError, match=f"{path.name}: it is not a picture"):
            read_image(path)
    with pytest.raises(UnreadableFileError, match="not a file"):
        read_image(tmp_path)


def test_swapped_files_get_a_hint():
    with pytest.raises(UnreadableFileError, match=r"speech\.wav.*audio or video, so check the order"):
        read_image(make.SPEECH)


def test_a_replaced_file_is_read_anew_whatever_its_name(tmp_path):
    for grey in (10, 200):
        PIL.Image.new("L", (8, 8), grey).save(tmp_path / "你好.png[shrink=2]", "PNG")
        assert (read_image(tmp_path / "你好.png[shrink=2]") == grey).all()


def test_pillows_own_limit_is_left_alone():
    assert PIL.Image.MAX_IMAGE_PIXELS < 100_000_000


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "bmp"])
@pytest.mark.parametrize("seed", range(3))
def test_shrinking_while_decoding_keeps_everything_in_place(tmp_path, suffix, seed):
    width, height, max_size = np.random.default_rng(seed).integers([300, 300, 20], [1500, 1500, 300]).tolist()
    (large := PHOTO.resize((width, height))).save(tmp_path / f"a.{suffix}")
    image = read_image(tmp_path / f"a.{suffix}", max_size=max_size)
    assert image.shape[:2] == pytest.approx(
        np.array([height, width]) * max_size / max(width, height), abs=0.5
    )
    assert error(image, large.resize(image.shape[1::-1], PIL.Image.Resampling.LANCZOS)) < 5


def test_only_a_picture_that_cannot_be_decoded_smaller_is_refused_for_its_memory(tmp_path):
    large, limits = PHOTO.resize((2000, 2500)), Limits(decode_bytes=10_000_000)
    large.save(tmp_path / "a.jpg")
    large.save(tmp_path / "progressive.jpg", progressive=True)
    assert read_image(tmp_path / "a.jpg", Context(limits), 250).shape == (250, 200, 3)
    with pytest.raises(LimitError, match=r"progressive\.jpg needs \d+ MB .* the limit is 10 MB"):
        read_image(tmp_path / "progressive.jpg", Context(limits), 250)


def test_a_picture_waits_for_the_memory_of_an_open_one():
    limits = Limits(decode_bytes=3_000_000)  # One picture fits.

    def give_up(progress):
        raise TimeoutError

    impatient = Context(limits, on_progress=give_up)
    with ThreadPoolExecutor(1) as pool:
        with open_picture(make.PORTRAIT, Context(limits)), pytest.raises(TimeoutError):
            pool.submit(read_image, make.PORTRAIT, impatient).result()
        assert pool.submit(read_image, make.PORTRAIT, impatient).result().shape == (512, 512, 3)


def test_limits():
    with pytest.raises(LimitError, match=r"astronaut\.png has more than 100,000 pixels"):
        read_image(make.PORTRAIT, Context(Limits(pixels=100_000)))
    with pytest.raises(LimitError, match="bytes"):
        read_image(make.PORTRAIT, Context(Limits(image_bytes=1000)))


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_written_pictures_read_back(tmp_path, suffix):
    write_image(tmp_path / f"a.{suffix}", np.asarray(PHOTO))
    assert error(read_image(tmp_path / f"a.{suffix}"), PHOTO) < 3
    assert [path.name for path in tmp_path.iterdir()] == [f"a.{suffix}"]
