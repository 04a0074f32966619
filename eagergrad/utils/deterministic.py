"""As in `torch.utils.deterministic`. Whatever the flag says, `empty` and `resize_` give zeros."""

fill_uninitialized_memory = True
