"""Models from the hub: a decoder that is tuned and sampled, and a pipeline."""

import torch
from _common import fit, report
from transformers import AutoModelForCausalLM, AutoTokenizer, pipeline

tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval()
prompt = tokenizer("A gradient is", return_tensors="pt")
fit("tuning", model.transformer.h[-1].parameters(), lambda: model(**prompt, labels=prompt.input_ids).loss, steps=2)
report("greedy", tokenizer.decode(model.generate(**prompt, max_new_tokens=6, do_sample=False)[0]))

torch.manual_seed(1)
writer = pipeline("text-generation", model=model, tokenizer=tokenizer)
report("sampled", writer("Once upon a time", max_new_tokens=6, do_sample=True, top_k=20)[0]["generated_text"])
