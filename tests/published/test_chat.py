from pathlib import Path

import penlight
import pytest
import torch
import transformers
from command_line import output_of

TOY = Path(__file__).parent.parent / "fixtures/tasks/chat"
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


def test_the_installed_command_chats():
    assert output_of("chat", TOY, typed="Hi\nFine\n") == "Hello! How are you?\nGood to hear.\n"


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_other_architectures(kind, tmp_path):
    torch.manual_seed(0)
    tokens = {"vocab_size": 288, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
    config = transformers.AutoConfig.for_model(kind, initializer_range=0.3, **tokens, **ARCHITECTURES[kind])
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    model.save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(TOY).save_pretrained(tmp_path)
    prompt = list(range(100, 111))
    with penlight.LanguageModel(penlight.export_language_model(tmp_path, tmp_path / "out", context_length=64)) as ours:
        assert ours.generate(prompt, max_tokens=12).ids == greedy(model, prompt, 12)
