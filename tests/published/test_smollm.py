"""CI leaves this out, since it takes a minute and a large download."""

import torch
import transformers
from command_line import json_of, output_of
from test_chat import greedy

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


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
