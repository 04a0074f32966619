"""Lightning's `strategy="ddp"`, which starts its second process itself."""

import sys
from pathlib import Path

import lightning
import torch
import torchmetrics
from _common import report
from torch import nn

if torch.__name__ != "eagergrad":  # the second process must be started as this one was
    sys.argv.insert(0, str(Path(__file__).parents[1] / "on_pytorch.py"))


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.network = nn.Sequential(nn.Linear(3, 6), nn.BatchNorm1d(6), nn.Tanh(), nn.Linear(6, 2))
        self.accuracy, self.losses = torchmetrics.Accuracy("multiclass", num_classes=2), []

    def training_step(self, batch, index):
        loss = nn.functional.cross_entropy(self.network(batch[0]), batch[1])
        self.losses.append(self.all_gather(loss.detach()))
        return loss

    def validation_step(self, batch, index):
        logits = self.network(batch[0])
        self.accuracy(logits, batch[1])
        self.log_dict({"accuracy": self.accuracy, "size": logits.abs().mean()}, sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


model, x = Classifier(), torch.randn(32, 3)
loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, (x[:, 0] > 0).long()), 4)
trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_epochs=2, accumulate_grad_batches=2)
trainer.fit(model, loader, loader)
rank, saved = trainer.global_rank, torch.load(trainer.checkpoint_callback.best_model_path)
report(f"losses {rank}", model.losses)
report(f"metrics {rank}", [trainer.callback_metrics[name] for name in ("accuracy", "size")])
report(f"checkpoint {rank}", saved["state_dict"]["network.0.weight"])
