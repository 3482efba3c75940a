#include "penlight/tasks/c_api.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

static int failures = 0;

#define CHECK(condition) ((condition) ? 0 : (++failures, fprintf(stderr, "line %d: %s\n", __LINE__, #condition)))

struct Listening {
  char text[200];
  /// Another thread runs this after each part.
  void* (*action)(void*);
  void* object;
};

static void* cancel(void* cancellation) {
  penlight_cancel(cancellation);
  return NULL;
}

static void* close_task(void* task) {
  penlight_task_close(task);
  return NULL;
}

static void on_part(void* context, const penlight_value* part) {
  struct Listening* heard = context;
  size_t size = 0;
  const char* text = penlight_to_string(part, &size, NULL);
  const size_t length = strlen(heard->text);
  snprintf(heard->text + length, sizeof heard->text - length, "%.*s", (int)size, text);
  pthread_t thread;
  if (heard->action != NULL && pthread_create(&thread, NULL, heard->action, heard->object) == 0)
    pthread_join(thread, NULL);
}

/// Returns the error's code, or 0.
static int ask(penlight_task* task, const char* question, struct Listening* heard,
               const penlight_cancellation* signal) {
  char prompt[200];
  snprintf(prompt, sizeof prompt, "<|im_start|>user\n%s<|im_end|>\n<|im_start|>assistant\n", question);
  penlight_value* input = penlight_string(prompt, strlen(prompt), NULL);
  penlight_error* error = NULL;
  penlight_value* result = penlight_task_run(task, "generate", input, NULL, on_part, heard, signal, &error);
  const int code = result != NULL ? 0 : penlight_error_code(error);
  penlight_value_free(result);
  penlight_value_free(input);
  penlight_error_free(error);
  return code;
}

int main(void) {
  penlight_task* task = penlight_task_load(PENLIGHT_LANGUAGE_MODEL, "fixtures/tasks/chat", NULL, NULL, NULL);
  struct Listening whole = {"", NULL, NULL};
  CHECK(ask(task, "Привет 👋", &whole, NULL) == 0 && strcmp(whole.text, "你好 🌍, Ελένη!") == 0);

  penlight_cancellation* signal = penlight_cancellation_new(NULL);
  struct Listening stopped = {"", cancel, signal};
  CHECK(ask(task, "Count", &stopped, signal) == 0 && stopped.text[0] == 'o' && strlen(stopped.text) < 4);
  penlight_cancellation_free(signal);

  CHECK(penlight_task_run(task, "embed", NULL, NULL, NULL, NULL, NULL, NULL) == NULL);
  CHECK(ask(NULL, "Hi", &whole, NULL) == PENLIGHT_ERROR_INVALID_ARGUMENT);
  struct Listening closed = {"", close_task, task};
  CHECK(ask(task, "Count", &closed, NULL) == PENLIGHT_ERROR_CLOSED && strcmp(closed.text, stopped.text) == 0);
  penlight_task_free(task);
  return failures == 0 ? 0 : 1;
}
