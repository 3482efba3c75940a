#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "inputs/tensor_files.h"
#include "penlight/tasks/language_model.h"
#include "penlight/tasks/speech_recognizer.h"
#include "penlight/tasks/text_embedder.h"
#include "penlight/trainer.h"

namespace penlight::cli {

struct TrainingRequest {
  std::string validation;
  double validation_share = 0.1;
  size_t epochs = 10;
  std::optional<size_t> batch_size;
  std::optional<Loss> loss;
  TrainerOptions options = {.optimizer = Optimizer::AdamW};
  std::vector<std::string> only;
  std::vector<std::string> frozen;
  size_t seed = 0;
  double save_every = 30;
  bool restart = false;
};

struct TextRequest {
  /// The prompt or the text to tokenize, unless it is in a file.
  std::optional<std::string> text;
  std::string text_file;
  bool is_chat = false;
  std::optional<std::string> system;
  std::string tokenizer;
  std::optional<int64_t> context_length;
  std::string schema_file;
  GenerationOptions generation;
  TranscriptionOptions transcription;
  bool as_subtitles = false;
  EmbeddingOptions embedding;
};

/// What the command line asked for. An empty path means that its flag was not given.
struct Request {
  std::string model;
  LoadOptions load;
  std::string weights_file;

  std::string calls_file;
  std::string method = "forward";
  std::vector<std::string> arguments;
  MediaOptions media;

  // For `run`, and the first two for `train`.
  std::string save_file;
  std::string labels_file;
  size_t top = 5;
  bool keep_going = false;

  // For `bench`, and the last for the commands on text and speech too.
  std::optional<size_t> runs;
  bool profile = false;
  bool json = false;

  // For `check`.
  std::string expect_file;
  double tolerance = 1e-4;

  TrainingRequest training;
  TextRequest text;
};

// Each prints to standard output, and throws an Error for a bad model or input.
void run(const Request& request);
void bench(const Request& request);
void check(const Request& request);
void inspect(const Request& request);
void train(const Request& request);
void chat(const Request& request);
void generate(const Request& request);
void tokenize(const Request& request);
void transcribe(const Request& request);
void embed(const Request& request);

/// Thrown by a command that a signal has stopped, once its work is safe.
struct Interrupted {
  int signal;
};

}  // namespace penlight::cli
