"""Load distilgpt2, fine-tune it for a few steps on a short text, and generate.

    eagergrad run docs/examples/gpt2.py    # on eagergrad
    python docs/examples/gpt2.py           # the same file, on PyTorch

It needs the `safetensors` package. The first run downloads 354 MB from Hugging Face.
"""

import argparse
import itertools
import json
import os
import re
import urllib.request
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional as F

TEXT = """\
The lighthouse keeper wrote down the weather every morning. On Monday there was fog, and he rang the bell until noon.
On Tuesday the wind turned north, and the supply boat stayed in the harbour. On Wednesday he cleaned the great lens,
one prism at a time, and counted the ships that passed. On Thursday a storm broke two panes of the lantern, and he
mended them by the light of a candle. On Friday the sea was calm again, and the boat brought bread, oil and a letter
from his sister. The lighthouse keeper read the letter twice, wound the clock, and climbed the stairs to light the lamp.
"""


def fetch(model, name):
    """The path of one of a model's files. `model` is a folder, or a name on Hugging Face."""
    if Path(model).is_dir():
        return Path(model, name)
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "eagergrad", "models", model, name)
    if not path.exists():
        print(f"downloading {name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        urllib.request.urlretrieve(f"https://huggingface.co/{model}/resolve/main/{name}", partial)
        partial.replace(path)
    return path


class Tokenizer:
    """GPT-2's byte-pair encoding. Its files spell each byte as a printable character."""

    WORDS = re.compile(r"'(?:[sdmt]|ll|ve|re)| ?[^\W\d_]+| ?\d+| ?(?:[^\s\w]|_)+|\s+(?!\S)|\s+")

    def __init__(self, vocabulary, merges):
        spare = itertools.count(256)
        self.letters = [chr(byte if chr(byte).isprintable() and byte != 32 else next(spare)) for byte in range(256)]
        self.ids = json.loads(vocabulary.read_text("utf-8"))
        self.tokens = {number: token for token, number in self.ids.items()}
        self.ranks = {tuple(line.split()): rank for rank, line in enumerate(merges.read_text("utf-8").splitlines())}

    def encode(self, text):
        return [self.ids[token] for word in self.WORDS.findall(text) for token in self._merge(word)]

    def decode(self, ids):
        spelled = "".join(self.tokens[number] for number in ids)
        return bytes(map(self.letters.index, spelled)).decode(errors="replace")

    def _merge(self, word):
        parts = [self.letters[byte] for byte in word.encode()]
        while known := [
            (self.ranks[pair], at) for at, pair in enumerate(itertools.pairwise(parts)) if pair in self.ranks
        ]:
            _, at = min(known)
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
        return parts


class Projection(nn.Module):
    """A linear layer whose weight is stored as (inputs, outputs), as in GPT-2's checkpoints."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.weight = nn.Parameter(torch.empty(inputs, outputs))
        self.bias = nn.Parameter(torch.empty(outputs))

    def forward(self, x):
        return F.linear(x, self.weight.T, self.bias)


class Block(nn.Module):
    def __init__(self, width, heads, eps):
        super().__init__()
        self.heads = heads
        self.ln_1, self.ln_2 = nn.LayerNorm(width, eps), nn.LayerNorm(width, eps)
        self.attn = nn.ModuleDict({"c_attn": Projection(width, 3 * width), "c_proj": Projection(width, width)})
        self.mlp = nn.ModuleDict({"c_fc": Projection(width, 4 * width), "c_proj": Projection(4 * width, width)})

    def forward(self, x):
        parts = self.attn.c_attn(self.ln_1(x)).chunk(3, dim=-1)
        query, key, value = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        attended = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.attn.c_proj(attended.transpose(1, 2).flatten(2))
        return x + self.mlp.c_proj(F.gelu(self.mlp.c_fc(self.ln_2(x)), approximate="tanh"))


class GPT2(nn.Module):
    """Without dropout, so that two frameworks give the same losses."""

    def __init__(self, config):
        super().__init__()
        width, eps = config["n_embd"], config["layer_norm_epsilon"]
        self.wte = nn.Embedding(config["vocab_size"], width)
        self.wpe = nn.Embedding(config["n_positions"], width)
        self.h = nn.Sequential(*(Block(width, config["n_head"], eps) for _ in range(config["n_layer"])))
        self.ln_f = nn.LayerNorm(width, eps)

    def features(self, ids):
        return self.ln_f(self.h(self.wte(ids) + self.wpe(torch.arange(ids.size(1)))))

    def logits(self, features):
        return F.linear(features, self.wte.weight)

    def forward(self, ids):
        return self.logits(self.features(ids))


def load_model(name):
    model = GPT2(json.loads(fetch(name, "config.json").read_text()))
    weights = {
        key.removeprefix("transformer."): each for key, each in load_file(fetch(name, "model.safetensors")).items()
    }
    model.load_state_dict({key: weights[key] for key in model.state_dict()})  # the file has attention masks too
    return model


def fine_tune(model, ids, steps, length=32, batch_size=2):
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    windows = itertools.cycle(torch.tensor(ids).unfold(0, length + 1, length))
    losses = []
    for step in range(steps):
        batch = torch.stack([next(windows) for _ in range(batch_size)])
        loss = F.cross_entropy(model(batch[:, :-1]).flatten(0, 1), batch[:, 1:].flatten())
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        print(f"step {step + 1}: loss {losses[-1]:.4f}")
    return losses


@torch.no_grad()
def generate(model, prompt, count, top_k):
    """The window keeps one shape, because each new shape compiles. Attention is causal, so padding is never seen."""
    ids = torch.tensor([prompt + [0] * count])
    for position in range(len(prompt), len(prompt) + count):
        best, tokens = model.logits(model.features(ids)[0, position - 1]).topk(top_k)
        ids[0, position] = tokens[torch.multinomial(best.softmax(-1), 1)[0]]
    return ids[0].tolist()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name on Hugging Face, or a folder")
    parser.add_argument("--prompt", default="The lighthouse keeper")
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--tokens", type=int, default=24, help="how many to generate")
    parser.add_argument("--top-k", type=int, default=20, help="1 always takes the likeliest token")
    parser.add_argument("--results", help="save the prompt's first logits, the losses and the text here")
    args = parser.parse_args()
    if not args.prompt:
        parser.error("the prompt must not be empty")

    torch.manual_seed(0)
    tokenizer = Tokenizer(fetch(args.model, "vocab.json"), fetch(args.model, "merges.txt"))
    model, prompt = load_model(args.model), tokenizer.encode(args.prompt)
    with torch.no_grad():
        logits = model(torch.tensor([prompt]))
    losses = fine_tune(model, tokenizer.encode(TEXT), args.steps)
    text = tokenizer.decode(generate(model, prompt, args.tokens, args.top_k))
    print(text)
    if args.results:
        torch.save({"logits": logits, "losses": losses, "text": text}, args.results)


if __name__ == "__main__":
    main()
