"""torchvision's transforms, models and Python ops, timm's pretrained weights and optimisers, and kornia's filters."""

import kornia
import timm
import timm.loss
import timm.optim
import torch
import torchvision
from _common import fit, report
from torchvision import tv_tensors
from torchvision.transforms import v2

image = tv_tensors.Image(torch.rand(3, 40, 48))
boxes = tv_tensors.BoundingBoxes([[4.0, 6, 30, 28], [10, 2, 44, 20]], format="XYXY", canvas_size=(40, 48))
augment = v2.Compose([v2.RandomResizedCrop(32), v2.RandomRotation(20, "bilinear"), v2.ColorJitter(0.3, 0.3, 0.3)])
image, boxes = augment(image, boxes)
report("augmented", image[:, 16])
report("boxes", boxes)
report("classes", f"{type(image).__name__} {type(boxes).__name__}")
report("overlap", torchvision.ops.box_iou(boxes, boxes))

x, labels = torch.rand(4, 3, 32, 32), torch.tensor([0, 1, 2, 0])
squeezed = torchvision.models.squeezenet1_1(num_classes=3, dropout=0.0)
fit("squeezenet", squeezed.parameters(), lambda: torch.nn.functional.cross_entropy(squeezed(x), labels), steps=2)

resnet = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
report("pretrained", resnet(x)[:, :4])
optimizer = timm.optim.create_optimizer_v2(resnet.fc, "lamb", lr=0.01)
timm.loss.LabelSmoothingCrossEntropy()(resnet(x), labels).backward()
optimizer.step()
report("lamb", resnet(x)[:, :4])

angle = torch.tensor([10.0] * 4, requires_grad=True)
smooth = kornia.filters.gaussian_blur2d(x, (5, 5), (1.5, 1.5))
fit("registration", [angle], lambda: kornia.losses.ssim_loss(kornia.geometry.rotate(smooth, angle), smooth, 5))
report("edges", kornia.filters.sobel(kornia.color.rgb_to_hsv(x))[0, :, 5])
