#pragma once

// The C interface to text generation, speech recognition, embeddings and tokenizers. It has the conventions of
// penlight/c_api.h, and the C++ headers beside it explain each setting. docs/reference/c.md has an example.

// NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C.
#include "penlight/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

/// A model with all that goes before and after it.
typedef struct penlight_task penlight_task;

typedef int32_t penlight_task_kind;
enum {
  PENLIGHT_LANGUAGE_MODEL = 0,
  PENLIGHT_SPEECH_RECOGNIZER = 1,
  PENLIGHT_TEXT_EMBEDDER = 2,
  PENLIGHT_TOKENIZER = 3,
};

/// `path` is a model's file or its folder. `options` may be NULL. `settings` is NULL or a dict, with "tokenizer": a
/// path, and for a language model "context_length".
PENLIGHT_API penlight_task* penlight_task_load(penlight_task_kind kind, const char* path,
                                               const penlight_options* options, const penlight_value* settings,
                                               penlight_error** error);
/// For a model that has no folder, as in an app's assets. `files` is a dict from the names of the folder's small files
/// to their contents, as strings.
PENLIGHT_API penlight_task* penlight_task_from_module(penlight_task_kind kind, penlight_module* module,
                                                      const penlight_value* files, const penlight_value* settings,
                                                      penlight_error** error);
/// Of a language model: the same model with an empty cache of its own.
PENLIGHT_API penlight_task* penlight_task_new_session(penlight_task* task, penlight_error** error);

/// Gets each part of a result as it comes, on the caller's thread. The part is good until it returns.
typedef void (*penlight_listener)(void* context, const penlight_value* part);

/// Runs one of the task's methods. `settings` is NULL or a dict with members of that method's C++ options, where None
/// stands for the default. `listener` and `cancellation` may be NULL. Later releases may add keys to the results.
///
///   A language model, whose listener gets strings:
///     "generate"    a string or a list of token ids -> {text, stop, ids, prompt_ids, reused_tokens, dropped_messages,
///                   prefill_tokens_per_second, decode_tokens_per_second}. `stop` is "finished", "max_tokens",
///                   "context_full" or "cancelled".
///     "chat"        [{role, content, and perhaps fields}] -> the same
///     "continue"    a string -> the same with {history, prompt_tokens}, by ExecuTorch's rules. Its further settings
///                   are "history", the counts "start_tokens" and "end_tokens", and "total_tokens". The listener gets
///                   the stop token's text too.
///     "info"        NULL -> {context_length}
///   A speech recognizer, whose listener gets segments:
///     "transcribe"  a WAV file's path, or float32 or int16 samples [frames] or [frames, channels] with the setting
///                   "sample_rate" -> {text, language, is_cancelled, segments: [{start, end, text}]}
///   A text embedder:
///     "embed"       a list of strings -> float32 [texts, dimensions]
///     "info"        NULL -> {dimensions, max_tokens}
///   A tokenizer, and a language model too:
///     "encode"      a string -> a list of token ids
///     "decode"      a list of token ids -> a string
///   A tokenizer whose folder has a chat template:
///     "render"      messages -> a string
///     "encode_chat" messages -> a list of token ids
PENLIGHT_API penlight_value* penlight_task_run(penlight_task* task, const char* method, const penlight_value* input,
                                               const penlight_value* settings, penlight_listener listener,
                                               void* context, const penlight_cancellation* cancellation,
                                               penlight_error** error);

/// Makes an answer or a transcription in progress fail with PENLIGHT_ERROR_CLOSED at its next part, and later calls at
/// once. The model is freed when the last has ended.
PENLIGHT_API void penlight_task_close(penlight_task* task);
/// Closes the task and frees the handle, which no other thread may be using.
PENLIGHT_API void penlight_task_free(penlight_task* task);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, readability-identifier-naming)
