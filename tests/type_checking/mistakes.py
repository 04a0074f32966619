"""Each line with a comment must be refused, with that code. `test_types.py` checks this file."""

import eagergrad as torch
import eagergrad.nn.functional as F


def misspelt(x: torch.Tensor) -> None:
    from eagergrad.optim import Adamm  # [attr-defined]

    Adamm()
    torch.nn.Lineer(2, 3)  # [attr-defined]
    F.rellu(x)  # [attr-defined]
    x.requires_gard_()  # [attr-defined]
    x.exp().summ()  # [attr-defined]
    (x + 1).meen()  # [attr-defined]
    x.sort().indexes.sum()  # [attr-defined]
    torch.nn.Linear(2, 3)(x).backwards()  # [attr-defined]
    torch.zeros(2, dytpe=torch.float32)  # [call-arg]
    torch.optim.SGD([x], learning_rate=0.1)  # [call-arg]
    torch.jit.ScriptModule()  # [attr-defined]


def wrong_arguments(x: torch.Tensor) -> None:
    torch.nn.Linear("2", 3)  # [arg-type]
    torch.nn.Linear(2, 3)([1.0, 2.0])  # [arg-type]
    torch.optim.Adam([x], lr="0.1")  # [arg-type]
    torch.zeros(2, dtype="float32")  # [arg-type]
    torch.sin(1.0)  # [arg-type]
    torch.linalg.inv("x")  # [arg-type]
    F.conv2d(x)  # [call-arg]
    x.softmax(dim="last")  # [arg-type]
    x + "1"  # [arg-type]
    torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x), batch_size=0.5)  # [arg-type]
