"""One training step of well-known architectures, small and with random weights."""

import json
import sys
from pathlib import Path

import torch
import transformers as hf
from scenario import main, scenario

LAYERS = {"num_hidden_layers": 2, "num_attention_heads": 2, "hidden_size": 32}
CLASSES = {"problem_type": "single_label_classification"}


def training(name, model, **inputs):
    paths = [path for path, _ in model.named_modules()]
    Path(sys.argv[1], f"{name}.modules").write_text(json.dumps(paths))
    compiled = torch.compile(model.train())

    def step():
        compiled(**inputs).loss.backward()
        model.zero_grad()

    return step


def text():
    tokens = torch.randint(100, (2, 16))
    return {"input_ids": tokens, "labels": tokens, "use_cache": False}


def images():
    return {"pixel_values": torch.randn(2, 3, 16, 16), "labels": torch.tensor([0, 1])}


@scenario
def gpt2():
    config = hf.GPT2Config(vocab_size=100, bos_token_id=0, eos_token_id=0, **LAYERS)
    return training("gpt2", hf.GPT2LMHeadModel(config), **text())


@scenario
def llama():
    config = hf.LlamaConfig(vocab_size=100, intermediate_size=48, num_key_value_heads=1, **LAYERS)
    return training("llama", hf.LlamaForCausalLM(config), **text())


@scenario
def vit():
    config = hf.ViTConfig(image_size=16, patch_size=8, intermediate_size=48, **LAYERS, **CLASSES)
    return training("vit", hf.ViTForImageClassification(config), **images())


@scenario
def resnet():
    config = hf.ResNetConfig(
        embedding_size=8, hidden_sizes=[16], depths=[2], layer_type="basic", **CLASSES
    )
    return training("resnet", hf.ResNetForImageClassification(config), **images())


if __name__ == "__main__":
    main()
