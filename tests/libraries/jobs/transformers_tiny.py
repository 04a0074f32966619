"""An encoder-decoder under Trainer, a mixture of experts, LoRA from peft, and the tokens of Whisper."""

import torch
import transformers as hf
from _common import fit, report
from peft import LoraConfig, PeftModel, get_peft_model

ids = torch.randint(2, 40, (6, 7))
config = hf.T5Config(vocab_size=40, d_model=16, d_kv=4, d_ff=24, num_layers=1, num_heads=2, dropout_rate=0.0)
config.decoder_start_token_id = 0
rows = [{"input_ids": row.tolist(), "labels": row.flip(0).tolist()} for row in ids]
settings = hf.TrainingArguments(
    "t5", num_train_epochs=2, per_device_train_batch_size=3, learning_rate=1e-2, logging_steps=1, use_cpu=True
)
trainer = hf.Trainer(hf.T5ForConditionalGeneration(config), settings, train_dataset=rows, eval_dataset=rows)
trainer.train()
report("trainer", [entry["loss"] for entry in trainer.state.log_history if "loss" in entry])
again = hf.AutoModelForSeq2SeqLM.from_pretrained("t5/checkpoint-4")
report("beams", again.generate(ids[:2], num_beams=3, max_new_tokens=4))

sizes = {"vocab_size": 40, "hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 1}
heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
experts = hf.MixtralForCausalLM(hf.MixtralConfig(**sizes, **heads, num_local_experts=3))
fit("experts", experts.parameters(), lambda: experts(ids, labels=ids).loss)

hf.Qwen2ForCausalLM(hf.Qwen2Config(**sizes, **heads)).save_pretrained("base")
adapted = get_peft_model(hf.AutoModelForCausalLM.from_pretrained("base"), LoraConfig(r=2, target_modules="all-linear"))
fit("lora", adapted.parameters(), lambda: adapted(ids, labels=ids).loss, lr=1.0)
adapted.save_pretrained("adapter")
merged = PeftModel.from_pretrained(hf.AutoModelForCausalLM.from_pretrained("base"), "adapter").merge_and_unload()
report("merged", merged(ids[:1]).logits[0, -1])
report("bfloat16", str(hf.AutoModelForCausalLM.from_pretrained("base", dtype=torch.bfloat16)(ids).logits.dtype))
report("whisper", hf.WhisperTokenizer._convert_to_list(ids[0]))
