"""A Trainer with its default summary and logger, metrics from torchmetrics, workers and resuming; and Fabric."""

import lightning as L
import torch
import torchmetrics
from _common import report
from lightning.pytorch.utilities.model_summary import ModelSummary


class Classifier(L.LightningModule):
    def __init__(self, width=8):
        super().__init__()
        self.save_hyperparameters()
        self.layers = torch.nn.Sequential(torch.nn.Linear(4, width), torch.nn.ReLU(), torch.nn.Linear(width, 3))
        self.area = torchmetrics.AUROC("multiclass", num_classes=3)
        self.example_input_array = torch.zeros(1, 4)

    def forward(self, x):
        return self.layers(x)

    def training_step(self, batch):
        loss = torch.nn.functional.cross_entropy(self(batch[0]), batch[1])
        self.log("loss", loss, on_epoch=True)
        return loss

    def validation_step(self, batch):
        self.area(self(batch[0]), batch[1])
        self.log("area", self.area)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.05)


x = torch.randn(24, 4)
data = torch.utils.data.TensorDataset(x, x[:, :3].argmax(1))
shuffled = torch.utils.data.DataLoader(data, 8, shuffle=True)
ordered = torch.utils.data.DataLoader(data, 12, num_workers=1, persistent_workers=True)
checkpoint = None
for epochs in (1, 2):
    trainer = L.Trainer(max_epochs=epochs, accelerator="cpu", log_every_n_steps=1)
    trainer.fit(Classifier(), shuffled, ordered, ckpt_path=checkpoint)
    checkpoint = trainer.checkpoint_callback.best_model_path
    report(f"epoch {epochs}", [trainer.callback_metrics[name] for name in ("loss_epoch", "area")])
model = Classifier.load_from_checkpoint(checkpoint)
report("predictions", trainer.predict(model, torch.utils.data.DataLoader(x[:4], 4))[0])
report("flops", ModelSummary(model).total_flops)

fabric = L.Fabric(accelerator="cpu")
layers, optimizer = fabric.setup(model.layers, torch.optim.SGD(model.parameters(), 0.1))
fabric.backward(layers(x).square().mean())
optimizer.step()
report("fabric", layers(x[0]))
