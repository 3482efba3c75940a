// Runs a model on a row of numbers, from C. Usage: run MODEL NUMBER...
#include <penlight/c_api.h>
#include <stdio.h>
#include <stdlib.h>

enum { kMostNumbers = 64 };

int main(int argc, char** argv) {
  if (argc < 3 || argc > 2 + kMostNumbers) {
    fputs("usage: run MODEL NUMBER...\n", stderr);
    return 2;
  }
  float numbers[kMostNumbers];
  for (int i = 2; i < argc; ++i) numbers[i - 2] = strtof(argv[i], NULL);
  const int64_t shape[] = {1, argc - 2};

  penlight_error* error = NULL;
  penlight_value* input = NULL;
  penlight_value* result = NULL;
  penlight_value* floats = NULL;
  penlight_module* module = penlight_load(argv[1], NULL, &error);
  if (module) input = penlight_tensor_borrow(numbers, sizeof numbers, false, PENLIGHT_FLOAT32, shape, NULL, 2, &error);
  if (input) result = penlight_call(module, "forward", (const penlight_value*[]){input}, 1, NULL, &error);
  if (result) floats = penlight_tensor_convert(result, PENLIGHT_FLOAT32, &error);

  size_t size = 0;
  const float* values = penlight_tensor_data(floats, &size);
  for (size_t i = 0; i < size / sizeof(float); ++i) printf("%.4f\n", values[i]);
  if (error) fprintf(stderr, "%s\n", penlight_error_message(error));

  const int status = error ? 1 : 0;
  penlight_error_free(error);
  penlight_value_free(floats);
  penlight_value_free(result);
  penlight_value_free(input);
  penlight_module_free(module);
  return status;
}
