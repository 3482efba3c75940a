"""Models with all that goes before and after them: text generation, speech recognition and embeddings."""
