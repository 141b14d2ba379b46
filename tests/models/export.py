"""Exports one model: `export.py NAME REPOSITORY FILE`. It runs in an environment of its own, which has PyTorch."""

import sys

import torch
import transformers


class Exported(torch.nn.Module):
    """Gives a model positional inputs and one tensor as its output."""

    def __init__(self, model, names, settings):
        super().__init__()
        self.model, self.names, self.settings = model, names, settings

    def forward(self, *inputs):
        return self.model(**dict(zip(self.names, inputs, strict=True)), **self.settings)[0]


def batched(name, *shape):
    return {name: (torch.randn(2, *shape), {0: "batch"})}


def tokens(length=9, axis="length"):
    return torch.randint(1000, 2000, (2, length)), {0: "batch", 1: axis}


def text():
    mask = torch.ones(2, 9, dtype=torch.int64)
    mask[1, 6:] = 0
    return {"input_ids": tokens(), "attention_mask": (mask, {0: "batch", 1: "length"})}


# The class that loads each model, its example inputs with their dynamic axes, and whether dynamo exports it.
RECIPES = {
    "resnet50": ("AutoModelForImageClassification", batched("pixel_values", 3, 224, 224), False),
    "whisper-encoder": ("AutoModel", batched("input_features", 80, 3000), False),
    "wav2vec2": ("AutoModelForCTC", {"input_values": (torch.randn(2, 4000), {0: "batch", 1: "samples"})}, False),
    "vit": ("AutoModelForImageClassification", batched("pixel_values", 3, 224, 224), True),
    "dinov2": ("AutoModel", batched("pixel_values", 3, 224, 224), True),
    "distilbert": ("AutoModel", text(), True),
    "distilgpt2": ("AutoModelForCausalLM", text(), True),
    "smollm2": ("AutoModelForCausalLM", text(), True),
    "t5": ("AutoModelForSeq2SeqLM", {**text(), "decoder_input_ids": tokens(5, "decoded")}, True),
}


def export(name, repository, path):
    loader, inputs, dynamo = RECIPES[name]
    model = getattr(transformers, loader).from_pretrained(repository, dtype=torch.float32)
    model = model.encoder if name == "whisper-encoder" else model
    module = Exported(model, list(inputs), {"use_cache": False} if loader.endswith("LM") else {}).eval()
    examples, axes = zip(*inputs.values(), strict=True)
    if dynamo:
        options = {"dynamic_shapes": (axes,)}
    else:
        options = {"dynamic_axes": dict(zip(inputs, axes, strict=True)), "opset_version": 17}
    with torch.no_grad():
        torch.onnx.export(
            module, examples, path, input_names=list(inputs), output_names=["output"], dynamo=dynamo, **options
        )


if __name__ == "__main__":
    export(*sys.argv[1:])
