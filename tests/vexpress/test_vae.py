import torch
from diffusers import AutoencoderKL

from benchmarks.vexpress_cases import relative_error
from talkface.pipelines.engines.vexpress.models.ops import Ops
from talkface.pipelines.engines.vexpress.models.vae import SCALE, Vae
from talkface.pipelines.media.image.io import read_image
from talkface.pipelines.runtime.models import locate


@torch.no_grad()
def test_the_published_file_and_a_saved_copy_give_what_diffusers_does(examples, tmp_path):
    image = read_image(examples / "astronaut.png")[80:144, 160:288].copy()
    theirs = AutoencoderKL.from_pretrained(locate("sd-vae-ft-mse"), low_cpu_mem_usage=False)
    theirs.save_pretrained(tmp_path)
    mean = theirs.encode(torch.from_numpy(image).permute(2, 0, 1)[None] / 127.5 - 1).latent_dist.mean
    decoded = (theirs.decode(mean).sample / 2 + 0.5).clamp(0, 1).permute(0, 2, 3, 1) * 255
    for folder in locate("sd-vae-ft-mse"), tmp_path:
        ours = Vae(folder, "cpu", torch.float32, Ops())
        latent = ours.encode(image)
        assert relative_error(latent, mean.permute(0, 2, 3, 1) * SCALE) < 1e-4
        assert (ours.decode(latent) - decoded).abs().max() < 1.01
