import penlight
import pytest
import torch
import transformers
from command_line import json_of, output_of

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
SIZES = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 4}
GROUPED = SIZES | {"num_key_value_heads": 2}
ARCHITECTURES = {
    "gpt2": {"n_embd": 64, "n_layer": 2, "n_head": 4},
    "gpt_neox": SIZES,
    "qwen3": GROUPED | {"head_dim": 32},
    "mistral": GROUPED | {"sliding_window": 6},
    "gemma2": GROUPED | {"head_dim": 16, "sliding_window": 6},
    "phi3": GROUPED,
}


def greedy(model, ids, count):
    return model.generate(torch.tensor([ids]), max_new_tokens=count, do_sample=False)[0, len(ids) :].tolist()


def test_smollm_in_float32_gives_the_greedy_tokens_of_transformers(exported):
    question = "Why is the sky blue?"
    answer = json_of("generate", exported(SMOLLM), "--chat", "--prompt", question, "--max-tokens=24", "--temperature=0")
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM)
    prompt = tokenizer.apply_chat_template([{"role": "user", "content": question}], add_generation_prompt=True)
    assert answer["prompt_ids"] == prompt["input_ids"]
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM, dtype=torch.float32)
    assert answer["ids"] == greedy(model, answer["prompt_ids"], 24)


def test_smollm_chats_with_weights_of_4_bits(exported):
    typed = "What is the capital of France?\n"
    assert "Paris" in output_of("chat", exported(SMOLLM), "--quantize=int4", "--max-tokens=20", typed=typed)


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_other_architectures(kind, tmp_path):
    torch.manual_seed(0)
    tokens = {"vocab_size": 49152, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 2}
    config = transformers.AutoConfig.for_model(kind, initializer_range=0.3, **tokens, **ARCHITECTURES[kind])
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    model.save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(SMOLLM).save_pretrained(tmp_path)
    prompt = list(range(300, 311))
    with penlight.LanguageModel(penlight.export_language_model(tmp_path, tmp_path / "out", context_length=64)) as ours:
        assert ours.generate(prompt, max_tokens=12).ids == greedy(model, prompt, 12)
