"""`__torch_function__`: how a class or a mode takes over a public function."""
