// The C interface, from C. The expected numbers are PyTorch's, from fixtures/api/bindings.calls and custom.calls.
#include "penlight/c_api.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define CHECK(...) check(__VA_ARGS__, __LINE__, #__VA_ARGS__)
#define LIST(...) (const penlight_value*[]){__VA_ARGS__}, sizeof((const penlight_value*[]){__VA_ARGS__}) / sizeof(void*)

static const float kInput[] = {1, 2, 3, 4, 0, -4};
static const float kScores[] = {0.531209409F, 0.46879065F, 0.999447167F, 0.000552778598F};

static int failures = 0;
static penlight_error* error = NULL;

// Every value of a test, to be freed after it. A leak fails the sanitizer's run.
static penlight_value* pool[64];
static size_t pooled = 0;

static void check(bool holds, int line, const char* text) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\n", line, text);
  ++failures;
}

static const penlight_value* own(penlight_value* value) { return pool[pooled++] = value; }

static const penlight_value* text(const char* bytes) { return own(penlight_string(bytes, strlen(bytes), NULL)); }

static const penlight_value* matrix(int64_t rows, int64_t columns) {
  const int64_t shape[] = {rows, columns};
  return own(penlight_tensor_borrow(kInput, sizeof kInput, false, PENLIGHT_FLOAT32, shape, NULL, 2, &error));
}

static const penlight_value* call(penlight_module* module, const char* method, const penlight_value** arguments,
                                  size_t count) {
  return own(penlight_call(module, method, arguments, count, NULL, &error));
}

static const penlight_value* item(const penlight_value* value, size_t index) {
  return penlight_value_item(value, index, NULL);
}

static bool is_text(const penlight_value* value, const char* expected) {
  const char* got = penlight_to_string(value, NULL, NULL);
  return got != NULL && strcmp(got, expected) == 0;
}

static bool holds(const penlight_value* tensor, const float* expected, size_t count) {
  size_t size = 0;
  const float* got = penlight_tensor_data(tensor, &size);
  bool close = penlight_tensor_dtype(tensor) == PENLIGHT_FLOAT32 && size == count * sizeof(float);
  for (size_t i = 0; close && i < count; ++i) close = fabsf(got[i] - expected[i]) < 1e-6F;
  return close;
}

// Takes the last error.
static bool failed(penlight_code code, const char* words) {
  const bool fits =
      error != NULL && penlight_error_code(error) == code && strstr(penlight_error_message(error), words) != NULL;
  if (!fits && error != NULL) fprintf(stderr, "%s\n", penlight_error_message(error));
  penlight_error_free(error);
  error = NULL;
  return fits;
}

static void gives_pytorchs_results(penlight_module* module) {
  const penlight_value* scores = call(module, NULL, LIST(matrix(2, 3)));
  CHECK(penlight_tensor_rank(scores) == 2 && penlight_tensor_shape(scores)[1] == 2 && holds(scores, kScores, 4));

  const penlight_value* inputs = own(penlight_dict((const penlight_value*[]){text("x")}, LIST(matrix(2, 3)), NULL));
  const penlight_value* floats = own(penlight_list(LIST(own(penlight_float(1.5, NULL))), NULL));
  const penlight_value* pair = own(penlight_tuple(LIST(own(penlight_int(7, NULL)), floats), NULL));
  const penlight_value* result = call(module, "nested", LIST(inputs, pair, text("name"), own(penlight_none(NULL))));
  CHECK(penlight_value_kind(result) == PENLIGHT_KIND_TUPLE && penlight_value_count(result) == 5);
  CHECK(holds(item(penlight_value_find(item(result, 0), "logits", NULL), 0), (const float[]){0.875F, 0.75F, 2, -5.5F},
              4));
  CHECK(is_text(penlight_value_key(item(result, 0), 1, NULL), "best") && is_text(item(result, 2), "name!"));
  int64_t count = 0;
  double doubled = 0;
  bool unshifted = false;
  CHECK(penlight_to_int(item(item(result, 1), 0), &count, NULL) && count == 8);
  CHECK(penlight_to_float(item(item(item(result, 1), 1), 0), &doubled, NULL) && doubled == 3);
  CHECK(penlight_to_bool(item(result, 3), &unshifted, NULL) && unshifted);
  CHECK(!penlight_to_int(result, &count, &error) && failed(PENLIGHT_ERROR_INVALID_ARGUMENT, "float32[2,2]"));
}

static void tensors_share_and_convert(penlight_module* module) {
  float columns[] = {1, 4, 2, 0, 3, -4};
  const penlight_value* borrowed = own(penlight_tensor_borrow(
      columns, sizeof columns, true, PENLIGHT_FLOAT32, (const int64_t[]){2, 3}, (const int64_t[]){1, 2}, 2, NULL));
  CHECK(holds(call(module, "forward", LIST(borrowed)), kScores, 4));
  CHECK(call(module, "double_in_place", LIST(borrowed)) != NULL && columns[5] == -8);
  CHECK(call(module, "double_in_place", LIST(matrix(2, 3))) != NULL && kInput[5] == -4);

  const penlight_value* half =
      call(module, "echo", LIST(own(penlight_tensor_convert(matrix(2, 3), PENLIGHT_BFLOAT16, NULL))));
  CHECK(penlight_tensor_dtype(half) == PENLIGHT_BFLOAT16 &&
        holds(own(penlight_tensor_convert(half, PENLIGHT_FLOAT32, NULL)), kInput, 6));
  const penlight_value* quantized = call(module, "quantize", LIST(matrix(2, 3)));
  double scale = 0;
  int64_t zero_point = 0;
  CHECK(penlight_tensor_quantization(quantized, &scale, &zero_point) && scale == 0.5 && zero_point == 10);
  CHECK(holds(call(module, "dequantize", LIST(quantized)), kInput, 6));
}

static void failures_are_errors(penlight_module* module) {
  CHECK(penlight_load("absent.pt", NULL, &error) == NULL && failed(PENLIGHT_ERROR_IO, "absent.pt"));
  CHECK(penlight_load_bytes("words", 5, NULL, &error) == NULL && failed(PENLIGHT_ERROR_INVALID_MODEL, "model"));
  CHECK(penlight_load(NULL, NULL, &error) == NULL && failed(PENLIGHT_ERROR_INVALID_ARGUMENT, "path"));
  CHECK(call(NULL, "count", NULL, 0) == NULL && failed(PENLIGHT_ERROR_INVALID_ARGUMENT, "module"));
  CHECK(matrix(1, 7) == NULL && failed(PENLIGHT_ERROR_INVALID_ARGUMENT, "28 bytes"));
  CHECK(call(module, "forward", LIST(matrix(1, 4))) == NULL && failed(PENLIGHT_ERROR_INVALID_ARGUMENT, "[1,4]"));
  CHECK(call(module, "complain", LIST(text("not today"))) == NULL && failed(PENLIGHT_ERROR_RAISED, "not today"));
  penlight_cancellation* cancellation = penlight_cancellation_new(NULL);
  penlight_cancel(cancellation);
  CHECK(penlight_call(module, "spin", LIST(own(penlight_int(INT64_MAX, NULL))), cancellation, &error) == NULL &&
        failed(PENLIGHT_ERROR_CANCELLED, "cancelled"));
  penlight_cancellation_free(cancellation);
  CHECK(holds(call(module, "forward", LIST(matrix(2, 3))), kScores, 4));
}

static void tells_what_it_holds(penlight_module* module) {
  const penlight_value* info = own(penlight_module_info(module, NULL));
  CHECK(is_text(penlight_value_find(penlight_value_find(info, "extra_files", NULL), "labels.txt", NULL), "cat\ndog\n"));
  const penlight_value* parameters =
      penlight_value_find(item(penlight_value_find(info, "methods", NULL), 0), "parameters", NULL);
  CHECK(is_text(penlight_value_find(item(parameters, 1), "default_value", NULL), "1.0"));
  const penlight_value* kernels = own(penlight_module_profile(module, NULL, LIST(matrix(2, 3)), NULL));
  CHECK(is_text(penlight_value_find(item(kernels, 0), "layer", NULL), "layer"));
  const penlight_value* examples = own(penlight_module_example_arguments(module, NULL, NULL));
  CHECK(examples != NULL && penlight_value_kind(examples) == PENLIGHT_KIND_NONE);
  CHECK(penlight_interface_version() == PENLIGHT_INTERFACE_VERSION);
}

static void closing_is_safe(penlight_module* module) {
  const penlight_value* scores = call(module, "forward", LIST(matrix(2, 3)));
  penlight_module_close(module);
  penlight_module_close(module);
  CHECK(call(module, "count", NULL, 0) == NULL && failed(PENLIGHT_ERROR_CLOSED, "closed"));
  CHECK(holds(scores, kScores, 4));
}

static penlight_value* probe(void* calls, const penlight_value* const* arguments, size_t count,
                             penlight_error** failure) {
  ++*(int*)calls;
  if (count == 2 && is_text(arguments[1], "copy"))
    return penlight_tensor_convert(arguments[0], PENLIGHT_FLOAT32, failure);
  *failure = penlight_error_new(PENLIGHT_ERROR_UNSUPPORTED, "only copying is known");
  return NULL;
}

static void runs_a_custom_operator(penlight_module* other) {
  (void)other;
  static int calls = 0;
  CHECK(penlight_register_operator("my::probe(Tensor x, str what) -> Tensor", probe, &calls, NULL));
  penlight_module* module = penlight_load("fixtures/api/custom_probe.pt", NULL, NULL);
  CHECK(holds(item(call(module, "forward", LIST(matrix(2, 3), text("copy"))), 1), kInput, 6) && calls == 2);
  CHECK(call(module, "forward", LIST(matrix(2, 3), text("sing"))) == NULL &&
        failed(PENLIGHT_ERROR_UNSUPPORTED, "only copying"));
  penlight_module_free(module);
}

// The numbers are PyTorch's, for SGD on the mean square of the scores.
static void trains(penlight_module* module) {
  const penlight_value* options =
      own(penlight_dict((const penlight_value*[]){text("loss"), text("learning_rate")},
                        LIST(text("mean_squared_error"), own(penlight_float(0.5, NULL))), &error));
  penlight_trainer* trainer = penlight_trainer_new(module, options, &error);
  const penlight_value* zeros = own(penlight_tensor_zeros(PENLIGHT_FLOAT32, (int64_t[]){2, 2}, 2, &error));
  const penlight_value* x = own(penlight_tensor_requiring_grad(matrix(2, 3), &error));
  penlight_module_close(module);
  double loss = 0;
  for (int i = 0; i < 2; ++i) {
    penlight_to_float(own(penlight_trainer_run(trainer, PENLIGHT_PASS_STEP, &x, 1, zeros, &error)), &loss, &error);
  }
  CHECK(fabs(loss - 0.3747393) < 1e-6);
  CHECK(holds(own(penlight_trainer_weight(trainer, "layer.bias", &error)), (float[]){0.4955207F, -0.4955207F}, 2));

  CHECK(!penlight_trainer_run(trainer, 9, &x, 1, zeros, &error) && failed(PENLIGHT_ERROR_INVALID_ARGUMENT, "no pass"));
  CHECK(!penlight_trainer_save_weights(trainer, NULL, &error) && failed(PENLIGHT_ERROR_INVALID_ARGUMENT, "path"));
  CHECK(!penlight_trainer_update(NULL, &error) && failed(PENLIGHT_ERROR_INVALID_ARGUMENT, "trainer"));
  CHECK(!penlight_trainer_new(module, NULL, &error) && failed(PENLIGHT_ERROR_CLOSED, "closed"));
  penlight_trainer_free(trainer);
}

static int64_t count_in(penlight_module* module) {
  int64_t count = 0;
  CHECK(penlight_to_int(call(module, "count", NULL, 0), &count, &error));
  return count;
}

static void sessions_have_their_own_state(penlight_module* module) {
  CHECK(count_in(module) == 1);
  penlight_module* fresh = penlight_module_new_session(module, &error);
  penlight_module* fork = penlight_module_fork(module, &error);
  CHECK(penlight_module_reset(module, &error) && count_in(module) == 1);
  penlight_module_close(module);
  CHECK(count_in(fresh) == 1 && count_in(fork) == 2);
  CHECK(!penlight_module_fork(module, &error) && failed(PENLIGHT_ERROR_CLOSED, "closed"));
  penlight_module_free(fresh);
  penlight_module_free(fork);
}

int main(void) {
  void (*const tests[])(penlight_module*) = {
      gives_pytorchs_results, tensors_share_and_convert, failures_are_errors,           tells_what_it_holds,
      closing_is_safe,        runs_a_custom_operator,    sessions_have_their_own_state, trains};
  for (size_t i = 0; i < sizeof tests / sizeof *tests; ++i) {
    penlight_module* module = penlight_load("fixtures/api/bindings.pt", NULL, NULL);
    tests[i](module);
    CHECK(error == NULL);
    penlight_module_free(module);
    while (pooled > 0) penlight_value_free(pool[--pooled]);
  }
  return failures == 0 ? 0 : 1;
}
