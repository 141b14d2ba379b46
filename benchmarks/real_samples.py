"""Real samples for the catalog's models: `real_samples.py MODEL REPOSITORY FOLDER`.

It runs in an environment that has scikit-image, whose photographs it crops, and tokenizers, for Python's own
documentation. It writes `calibration.npz` and, from other photographs and other topics, `other.npz`.
"""

import sys
from importlib.resources import files
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
from PIL import Image
from tokenizers import Tokenizer

PHOTOGRAPHS = {
    "calibration": ["astronaut.png", "coffee.png", "rocket.jpg", "hubble_deep_field.jpg", "ihc.png", "camera.png"],
    "other": ["chelsea.png", "motorcycle_left.png", "retina.jpg", "coins.png"],
}
COUNTS = {"calibration": 64, "other": 16}
# The mean and the deviation that each model's pixels are normalized by.
PIXELS = {"resnet50": ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]), "vit": (0.5, 0.5)}
TOKENS = 64


def images(model, part, random):
    photographs = [Image.open(files("skimage.data") / name).convert("RGB") for name in PHOTOGRAPHS[part]]
    crops = []
    for photograph in (photographs[index] for index in random.integers(len(photographs), size=COUNTS[part])):
        side = int(min(photograph.size) * random.uniform(0.5, 1))
        left, top = (random.integers(length - side + 1) for length in photograph.size)
        crops.append(np.asarray(photograph.crop((left, top, left + side, top + side)).resize((224, 224))))
    mean, deviation = PIXELS[model]
    return {"pixel_values": ((np.stack(crops) / 255 - mean) / deviation).transpose(0, 3, 1, 2).astype(np.float32, "C")}


def texts(model, repository, part, random):
    pages = sorted(topics.values())[part == "other" :: 2]
    paragraphs = sorted({" ".join(text.split()) for page in pages for text in page.split("\n\n") if len(text) > 100})
    chosen = random.choice(paragraphs, COUNTS[part], replace=False).tolist()
    tokenizer = Tokenizer.from_pretrained(repository)
    tokenizer.enable_padding(length=TOKENS)
    tokenizer.enable_truncation(TOKENS)
    encoded = tokenizer.encode_batch(chosen)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask"}
    fields |= {"token_type_ids": "type_ids"} if model == "minilm" else {}
    return {name: np.array([getattr(each, field) for each in encoded], np.int64) for name, field in fields.items()}


def write(model, repository, folder):
    random = np.random.default_rng(0)
    for part in COUNTS:
        arrays = images(model, part, random) if model in PIXELS else texts(model, repository, part, random)
        np.savez(Path(folder, f"{part}.npz"), **arrays)


if __name__ == "__main__":
    write(*sys.argv[1:])
