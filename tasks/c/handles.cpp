#include "penlight/handles.h"

#include <mutex>

#include "c/requests.h"
#include "penlight/tasks/c_api.h"

using namespace penlight;

struct penlight_task {  // NOLINT(readability-identifier-naming): the name is the C interface's.
  /// The copy keeps the model alive through a close.
  tasks::Task opened() {
    const std::lock_guard lock(mutex);
    if (!task) tasks::fail(ErrorCode::Closed, "the model is closed");
    return *task;
  }

  std::mutex mutex;
  std::optional<tasks::Task> task;
};

namespace {

template <class Body>
std::invoke_result_t<Body> reporting(penlight_error** error, const Body& body) noexcept {
  try {
    return body();
  } catch (...) {
    report_exception(error);
    return {};
  }
}

template <class T>
T* not_null(T* pointer, const char* name) {
  tasks::require(pointer != nullptr, name, " must not be NULL");
  return pointer;
}

penlight_task* new_task(tasks::Task task) { return new penlight_task{{}, std::move(task)}; }

LanguageModelOptions task_options(penlight_task_kind kind, const penlight_value* given) {
  tasks::require(kind >= PENLIGHT_LANGUAGE_MODEL && kind <= PENLIGHT_TOKENIZER, "there is no task with the number ",
                 kind);
  LanguageModelOptions options;
  tasks::Settings settings(from_handle(given));
  if (kind == PENLIGHT_LANGUAGE_MODEL) settings.take("context_length", options.context_length);
  settings.take("tokenizer", options.tokenizer).require_all_taken();
  return options;
}

}  // namespace

penlight_task* penlight_task_load(penlight_task_kind kind, const char* path, const penlight_options* options,
                                  const penlight_value* settings, penlight_error** error) {
  return reporting(error, [&] {
    LanguageModelOptions chosen = task_options(kind, settings);
    chosen.load = from_handle(options);
    not_null(path, "path");
    switch (kind) {
      case PENLIGHT_LANGUAGE_MODEL: return new_task(LanguageModel::load(path, chosen));
      case PENLIGHT_SPEECH_RECOGNIZER: return new_task(SpeechRecognizer::load(path, {chosen.load, chosen.tokenizer}));
      case PENLIGHT_TEXT_EMBEDDER: return new_task(TextEmbedder::load(path, {chosen.load, chosen.tokenizer}));
      default: return new_task(tasks::TokenizerTask{Tokenizer::load(path), path});
    }
  });
}

penlight_task* penlight_task_from_module(penlight_task_kind kind, penlight_module* module, const penlight_value* files,
                                         const penlight_value* settings, penlight_error** error) {
  return reporting(error, [&] {
    const LanguageModelOptions chosen = task_options(kind, settings);
    tasks::require(kind != PENLIGHT_TOKENIZER && chosen.tokenizer.empty(),
                   "a tokenizer can't come from a path here, only from the files");
    ModelFiles contents;
    const Value given = from_handle(files);
    for (const auto& [name, bytes] : given.entries()) contents[name.to_string()] = bytes.to_string();
    switch (kind) {
      case PENLIGHT_LANGUAGE_MODEL:
        return new_task(LanguageModel::from(from_handle(module), std::move(contents), chosen.context_length));
      case PENLIGHT_SPEECH_RECOGNIZER:
        return new_task(SpeechRecognizer::from(from_handle(module), std::move(contents)));
      default: return new_task(TextEmbedder::from(from_handle(module), std::move(contents)));
    }
  });
}

penlight_task* penlight_task_new_session(penlight_task* task, penlight_error** error) {
  return reporting(error, [&] {
    const tasks::Task opened = not_null(task, "task")->opened();
    const auto* model = std::get_if<LanguageModel>(&opened);
    if (model == nullptr) tasks::fail(ErrorCode::InvalidArgument, "only a language model has sessions");
    return new_task(model->new_session());
  });
}

penlight_value* penlight_task_run(penlight_task* task, const char* method, const penlight_value* input,
                                  const penlight_value* settings, penlight_listener listener, void* context,
                                  const penlight_cancellation* cancellation, penlight_error** error) {
  return reporting(error, [&] {
    const auto pass_on = [&](const Value& part) {
      task->opened();
      if (listener == nullptr || part.kind() == Value::Kind::None) return;
      const std::unique_ptr<penlight_value, decltype(&penlight_value_free)> handle(to_handle(part),
                                                                                   penlight_value_free);
      listener(context, handle.get());
    };
    tasks::Request request{not_null(method, "method"), from_handle(input), tasks::Settings(from_handle(settings)),
                           pass_on, from_handle(cancellation)};
    return to_handle(tasks::answer(not_null(task, "task")->opened(), request));
  });
}

void penlight_task_close(penlight_task* task) {
  if (task == nullptr) return;
  std::optional<tasks::Task> closing;  // Freed after the lock is let go.
  const std::lock_guard lock(task->mutex);
  closing.swap(task->task);
}

void penlight_task_free(penlight_task* task) { delete task; }
