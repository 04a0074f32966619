"""An accelerate loop and transformers' `Trainer`, on two ranks."""

import os

import torch
from _common import report
from accelerate import Accelerator
from torch import nn
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

RANK = os.environ["RANK"]

accelerator = Accelerator(cpu=True, gradient_accumulation_steps=2)
model, x = nn.Sequential(nn.Linear(3, 6), nn.GELU(), nn.Linear(6, 2)), torch.randn(14, 3)
loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, (x[:, 0] > 0).long()), 2, shuffle=True)
model, optimizer, loader = accelerator.prepare(model, torch.optim.Adam(model.parameters(), 0.05), loader)
losses, labels_seen = [], []
for inputs, labels in loader:
    with accelerator.accumulate(model):
        loss = nn.functional.cross_entropy(model(inputs), labels)
        accelerator.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
    losses.append(accelerator.reduce(loss.detach(), "mean"))
    labels_seen += accelerator.gather_for_metrics(labels).tolist()
report(f"wrapper {RANK}", f"{type(model).__name__} on {accelerator.num_processes}")
report(f"accelerate {RANK}", [*losses, *labels_seen])

config = GPT2Config(vocab_size=32, n_positions=8, n_embd=8, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0)
config.resid_pdrop = config.embd_pdrop = config.attn_pdrop = 0.0
rows = [{"input_ids": row, "labels": row} for row in torch.randint(32, (16, 8))]
arguments = TrainingArguments(
    "out", per_device_train_batch_size=2, max_steps=4, logging_steps=1, save_steps=2, learning_rate=0.01, use_cpu=True
)
trainer = Trainer(GPT2LMHeadModel(config), arguments, train_dataset=rows, eval_dataset=rows)
trainer.train()
report(f"trainer {RANK}", [[each["loss"], each["grad_norm"]] for each in trainer.state.log_history if "loss" in each])
report(f"evaluation {RANK}", [trainer.evaluate()["eval_loss"], arguments.world_size])
