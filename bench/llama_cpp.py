"""llama.cpp through its C interface, and its files, for a model of the Llama architecture."""

from __future__ import annotations

import ctypes
import json
from pathlib import Path
from typing import Any

import numpy as np

FILE_TYPES = {"F16": 1, "Q4_0": 2, "Q8_0": 7}
POINTER, INT = ctypes.c_void_p, ctypes.c_int32
SILENT = ctypes.CFUNCTYPE(None, INT, POINTER, POINTER)(lambda *_: None)


class Opaque(ctypes.Structure):
    """Stands for any structure that is passed by value. Only the first members keep their places between releases."""

    _fields_ = (("words", INT * 256),)


class Batch(ctypes.Structure):
    _fields_ = (
        ("count", INT),
        *((name, POINTER) for name in ("tokens", "vectors", "positions", "sequence_counts", "sequences", "wanted")),
    )


class Library:
    def __init__(self, path: Path, avx2: bool = False) -> None:
        self.handle = ctypes.CDLL(str(path))
        self.call("llama_log_set", None, SILENT, None)
        if avx2:
            self.call("ggml_backend_load", POINTER, bytes(path.with_name("libggml-cpu-haswell.so")))
        else:
            self.call("ggml_backend_load_all_from_path", None, bytes(path.parent))
        features = self.call("llama_print_system_info", ctypes.c_char_p).decode()
        if "AVX2 = 1" not in features and "NEON = 1" not in features:
            raise RuntimeError(f"{path} was built without vector kernels: {features}")

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        function = getattr(self.handle, name)
        function.restype = result
        return function(*arguments)

    def quantize(self, source: Path, target: Path, kind: str) -> None:
        settings = self.call("llama_model_quantize_default_params", Opaque)
        settings.words[1] = FILE_TYPES[kind]
        if self.call("llama_model_quantize", INT, bytes(source), bytes(target), ctypes.byref(settings)) != 0:
            raise RuntimeError(f"llama.cpp could not make {target}")


class Context:
    def __init__(self, library: Library, path: Path, threads: int, length: int) -> None:
        self.call = call = library.call
        model = POINTER(
            call("llama_model_load_from_file", POINTER, bytes(path), call("llama_model_default_params", Opaque))
        )
        settings = call("llama_context_default_params", Opaque)
        settings.words[0] = length
        self.context = POINTER(call("llama_init_from_model", POINTER, model, settings))
        call("llama_set_n_threads", None, self.context, threads, threads)
        self.vocabulary = call("llama_vocab_n_tokens", INT, POINTER(call("llama_model_get_vocab", POINTER, model)))

    def clear(self) -> None:
        self.call("llama_memory_clear", None, POINTER(self.call("llama_get_memory", POINTER, self.context)), False)

    def feed(self, ids: list[int], every_row: bool = False) -> np.ndarray:
        """The logits of the last token, or of all."""
        tokens, wanted = np.array(ids, np.int32), np.ones(len(ids), np.int8)
        batch = Batch(count=len(ids), tokens=tokens.ctypes.data, wanted=wanted.ctypes.data if every_row else None)
        if self.call("llama_decode", INT, self.context, batch) != 0:
            raise RuntimeError("llama_decode failed")
        logits = self.call("llama_get_logits", ctypes.POINTER(ctypes.c_float), self.context)
        return np.ctypeslib.as_array(logits, (len(ids) if every_row else 1, self.vocabulary))


def write_gguf(model: Any, tokenizer: Any, path: Path) -> None:
    """From transformers' model and its byte-level tokenizer, in float16."""
    import gguf

    config = model.config
    writer = gguf.GGUFWriter(path, "llama")
    for key, count in {
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "feed_forward_length": config.intermediate_size,
        "block_count": config.num_hidden_layers,
        "attention.head_count": config.num_attention_heads,
        "attention.head_count_kv": config.num_key_value_heads,
    }.items():
        writer.add_uint32(f"llama.{key}", count)
    writer.add_float32("llama.attention.layer_norm_rms_epsilon", config.rms_norm_eps)
    writer.add_float32("llama.rope.freq_base", config.rope_parameters["rope_theta"])
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_string("tokenizer.ggml.model", "gpt2")
    writer.add_string("tokenizer.ggml.pre", "smollm")
    writer.add_array("tokenizer.ggml.tokens", tokenizer.convert_ids_to_tokens(list(range(config.vocab_size))))
    writer.add_array("tokenizer.ggml.merges", [" ".join(pair) for pair in merges])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    # Its rotary embedding turns neighbouring features, where transformers' turns those half a head apart.
    neighbours = np.arange(config.head_dim).reshape(2, -1).T.ravel()
    for name, parameter in model.named_parameters():
        values = (parameter.half() if parameter.ndim == 2 else parameter.float()).detach().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            values = values.reshape(-1, config.head_dim, config.hidden_size)[:, neighbours].reshape(values.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), values)
    for write in (
        writer.write_header_to_file,
        writer.write_kv_data_to_file,
        writer.write_tensors_to_file,
        writer.close,
    ):
        write()
