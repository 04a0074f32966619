"""A denoiser that is trained, saved as a pipeline, loaded and sampled; and an autoencoder."""

import torch
from _common import fit, report
from diffusers import AutoencoderKL, DDPMPipeline, DDPMScheduler, UNet2DModel

blocks = {"down_block_types": ["DownBlock2D"] * 2, "up_block_types": ["AttnUpBlock2D", "UpBlock2D"]}
unet = UNet2DModel(8, block_out_channels=(8, 8), layers_per_block=1, norm_num_groups=2, **blocks)
scheduler, images = DDPMScheduler(50), torch.rand(2, 3, 8, 8)


def denoising_loss():
    noise, times = torch.randn_like(images), torch.randint(50, (2,))
    return (unet(scheduler.add_noise(images, noise, times), times).sample - noise).square().mean()


fit("training", unet.parameters(), denoising_loss, steps=2)
DDPMPipeline(unet, scheduler).save_pretrained("pipeline")
sampler = DDPMPipeline.from_pretrained("pipeline")
report("image", sampler(generator=torch.manual_seed(3), num_inference_steps=3, output_type="np").images[0, 0])

autoencoder = AutoencoderKL(block_out_channels=(8,), norm_num_groups=2)
report("autoencoder", autoencoder(images, sample_posterior=True).sample[0, 0, 0])
