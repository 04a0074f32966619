"""The toolkits that a PyTorch build is linked against. eagergrad is linked against none: JAX's plugins bring them."""

cuda: str | None = None
hip: str | None = None
xpu: str | None = None
debug = False
