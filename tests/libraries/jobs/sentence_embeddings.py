"""sentence_transformers: a model from the hub, which gets a new head, is tuned, saved and loaded."""

import torch
from _common import fit, report
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import losses, modules

sentences = ["The cat sleeps.", "A kitten is napping.", "Rates rose in March.", "Borrowing now costs more."]
model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
report("similarity", model.similarity(model.encode(sentences), model.encode(sentences[:1])))

model.append(modules.Dense(384, 4, activation_function=torch.nn.Sigmoid()))
ranking = losses.MultipleNegativesRankingLoss(model.eval())
fit("tuning", model[-1].parameters(), lambda: ranking([model.preprocess(sentences[side::2]) for side in (0, 1)], None))
model.save("tuned")
report("loaded", SentenceTransformer("tuned", device="cpu").encode(sentences))
