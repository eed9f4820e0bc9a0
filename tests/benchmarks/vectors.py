"""Real embeddings and text. The models come from Hugging Face, and the text is CLINC150."""

import os
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from scipy import sparse
from sklearn.feature_extraction import text

from tests.benchmarks.shapes import Shape, draw

_TOKENS = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_SENTENCES = "Xenova/all-MiniLM-L6-v2"


def _texts():
    if "DCLUST_DATA" not in os.environ:
        raise SystemExit("This suite needs the public data sets: set DCLUST_DATA.")
    table = pq.read_table(Path(os.environ["DCLUST_DATA"], "text", "clinc150.parquet"))
    return table["text"].to_pylist()


def _of_length_one(rows):
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def tokens():
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    weights = safe_open(hf_hub_download(_TOKENS, "model.safetensors"), "np")
    return _of_length_one(weights.get_tensor("embeddings.word_embeddings.weight"))


def sentences():
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(_SENTENCES, "tokenizer.json")).compile()
    model = InferenceSession(hf_hub_download(_SENTENCES, "onnx/model.onnx"))
    texts = _texts()
    pooled = []
    for start in range(0, len(texts), 64):
        encoded = tokenizer.encode_batch(texts[start : start + 64])
        longest = max(sum(each.attention_mask) for each in encoded)
        ids = np.array([each.ids[:longest] for each in encoded])
        mask = np.array([each.attention_mask[:longest] for each in encoded])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        pooled.append((model.run(None, inputs)[0] * mask[..., None]).sum(axis=1))
    return _of_length_one(np.vstack(pooled))


def generated(rows):
    shape = Shape(rows, 128, 5000)
    return np.concatenate([draw(shape, rows // 8, part) for part in range(8)])


def words():
    return text.TfidfVectorizer().fit_transform(_texts())


def word_pairs():
    return text.TfidfVectorizer(ngram_range=(1, 2)).fit_transform(_texts())


def hashed_words():
    return text.TfidfTransformer().fit_transform(text.HashingVectorizer().transform(_texts()))


def articles(rows=30_000, length=100, vocabulary=2**17, topics=200):
    """Generated: words by Zipf's law, three in ten of them from the article's own topic."""
    rng = np.random.default_rng(0)
    topic = rng.choice(topics, (rows, 1), p=rng.dirichlet(np.full(topics, 2.0)))
    ranks = ((vocabulary + 1.0) ** rng.random((rows, length))).astype(np.int64) - 1
    own_words = (ranks * 7919 + topic * 104_729) % vocabulary
    chosen = np.where(rng.random(ranks.shape) < 0.3, own_words, ranks)
    cells = np.repeat(np.arange(rows, dtype=np.int32), length), chosen.ravel().astype(np.int32)
    counts = sparse.csr_array((np.ones(chosen.size), cells), (rows, vocabulary))
    return text.TfidfTransformer().fit_transform(counts)
