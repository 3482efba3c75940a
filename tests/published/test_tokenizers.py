import importlib.metadata
import json

import huggingface_hub
import penlight
import pytest
import sentencepiece
import tokenizers
import transformers
from texts import SENTENCES, random_texts

TEXTS = SENTENCES + random_texts(1000)
FAMILIES = [
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "google-bert/bert-base-multilingual-cased",
    "google-t5/t5-small",
    "openai-community/gpt2",
    "openai/whisper-tiny",
    "sentence-transformers/all-MiniLM-L6-v2",
]


@pytest.mark.parametrize("name", FAMILIES)
def test_json_gives_the_ids_of_tokenizers(name):
    path = huggingface_hub.hf_hub_download(name, "tokenizer.json")
    ours, theirs = penlight.Tokenizer(path), tokenizers.Tokenizer.from_file(path)
    for text in TEXTS:
        ids = theirs.encode(text).ids
        assert ours.encode(text) == ids, text
        assert ours.decode(ids) == theirs.decode(ids), text


@pytest.mark.parametrize(
    "name, file", [("google-t5/t5-small", "spiece.model"), ("FacebookAI/xlm-roberta-base", "sentencepiece.bpe.model")]
)
def test_model_gives_the_ids_of_sentencepiece(name, file):
    path = huggingface_hub.hf_hub_download(name, file)
    ours, theirs = penlight.Tokenizer(path), sentencepiece.SentencePieceProcessor(path)
    for text in TEXTS:
        assert ours.encode(text, add_special_tokens=False, parse_special_tokens=False) == theirs.encode(text), text


# TRL's package has the templates of many published models.
TEMPLATES = sorted(importlib.metadata.distribution("trl").locate_file("trl/chat_templates").glob("*.jinja"))
WEATHER = {
    "type": "object",
    "properties": {"city": {"type": "string", "description": "Its name"}},
    "required": ["city"],
}
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "Is it <warm>?", "parameters": WEATHER}}]
CALL = {"type": "function", "id": "abcdefghi", "function": {"name": "weather", "arguments": {"city": "Tromsø"}}}


def conversations():
    def turns(*roles):
        return [{"role": role, "content": next(texts)} for role in roles]

    texts = iter(SENTENCES + random_texts(20))
    yield turns("user"), {}
    yield turns("system", "user", "assistant", "user"), {}
    yield turns("user", "assistant") * 2, {"add_generation_prompt": False}
    yield turns("system", "user", "assistant", "user", "assistant", "user"), {"enable_thinking": False}
    calls = {"role": "assistant", "content": "", "tool_calls": [CALL]}
    yield [*turns("user"), calls, {"role": "tool", "content": "4", "tool_call_id": CALL["id"]}], {"tools": TOOLS}


def test_templates_give_the_text_of_transformers(tmp_path):
    model = tokenizers.Tokenizer(tokenizers.models.WordLevel({"<s>": 0, "</s>": 1}, "<s>"))
    special = {"bos_token": "<s>", "eos_token": "</s>"}
    theirs = transformers.PreTrainedTokenizerFast(tokenizer_object=model, **special)
    model.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(special))
    assert len(TEMPLATES) > 100
    wrong = []
    for path in TEMPLATES:
        theirs.chat_template = path.read_text()
        (tmp_path / "chat_template.jinja").write_text(theirs.chat_template)
        ours = penlight.Tokenizer(tmp_path)
        for index, (messages, options) in enumerate(conversations()):
            options = {"add_generation_prompt": True} | options
            try:
                expected = theirs.apply_chat_template(messages, tokenize=False, **options)
            except Exception:
                expected = None
            try:
                text = ours.render_chat(messages, **options)
            except penlight.Error:
                text = None
            if text != expected:
                wrong.append((path.name, index))
    assert wrong == []
