import numpy as np
import penlight
import sentence_transformers
from texts import SENTENCES, random_texts

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def test_vectors_are_those_of_sentence_transformers(exported):
    texts = [*SENTENCES, *random_texts(20), "", SENTENCES[0] * 60]
    expected = sentence_transformers.SentenceTransformer(MINILM).encode(texts)
    np.testing.assert_allclose(penlight.TextEmbedder(exported(MINILM)).embed(texts), expected, atol=1e-4)
    rounded = penlight.TextEmbedder(exported(MINILM), quantize="int8").embed(texts)
    assert (rounded * expected).sum(1).min() > 0.995
