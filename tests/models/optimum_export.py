"""Exports one model with Optimum: `optimum_export.py NAME REPOSITORY FILE`. It runs in an environment of its own."""

import shutil
import sys
import tempfile
from pathlib import Path

import diffusers
import torch
import transformers
from optimum.exporters.onnx import export, main_export, onnx_export_from_model
from optimum.exporters.onnx.model_configs import UNetOnnxConfig


def whisper_decoder(repository, folder):
    """One graph with an If, which picks the decoder with a cache or the one without."""
    main_export(repository, folder, task="automatic-speech-recognition-with-past", do_validation=False)
    return folder / "decoder_model_merged.onnx"


def detr(repository, folder):
    """Its checkpoint holds the backbone's weights too."""
    model = transformers.AutoModelForObjectDetection.from_pretrained(repository, use_pretrained_backbone=False)
    onnx_export_from_model(model, folder, task="object-detection", do_validation=False)
    return folder / "model.onnx"


def clip(repository, folder):
    """ViT-B/32, with seeded weights."""
    model = transformers.CLIPModel(transformers.CLIPConfig()).eval()
    onnx_export_from_model(model, folder, task="zero-shot-image-classification", do_validation=False)
    return folder / "model.onnx"


def unet(repository, folder):
    """That of BK-SDM-Tiny, a distilled Stable Diffusion 1 of 323 million parameters, with seeded weights."""
    model = diffusers.UNet2DConditionModel(
        sample_size=64,
        block_out_channels=(320, 640, 1280),
        down_block_types=("CrossAttnDownBlock2D",) * 3,
        mid_block_type=None,
        up_block_types=("CrossAttnUpBlock2D",) * 3,
        layers_per_block=1,
        cross_attention_dim=768,
    ).eval()
    export(model, UNetOnnxConfig(model.config, task="semantic-segmentation"), folder / "model.onnx", opset=18)
    return folder / "model.onnx"


if __name__ == "__main__":
    name, repository, path = sys.argv[1:]
    torch.manual_seed(0)
    recipe = {"whisper-decoder": whisper_decoder, "detr": detr, "clip": clip, "unet": unet}[name]
    with tempfile.TemporaryDirectory(dir=Path(path).parent) as scratch:
        shutil.move(recipe(repository, Path(scratch)), path)
