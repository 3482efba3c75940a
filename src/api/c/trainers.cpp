#include <algorithm>
#include <array>

#include "api/c/handles.h"
#include "api/c/info.h"
#include "penlight/trainer.h"

using namespace penlight;
using namespace penlight::c;

// NOLINTNEXTLINE(readability-identifier-naming): the name is the C interface's.
struct penlight_trainer {
  Trainer trainer;
};

namespace {

using Options = TrainerOptions;
using NumberOption = std::pair<std::string_view, double Options::*>;

constexpr auto kLosses =
    std::to_array<std::string_view>({"cross_entropy", "negative_log_likelihood", "binary_cross_entropy",
                                     "mean_squared_error", "l1", "huber", "output"});
constexpr auto kOptimizers = std::to_array<std::string_view>({"sgd", "adam", "adamw"});
constexpr auto kNumbers = std::to_array<NumberOption>({{"label_smoothing", &Options::label_smoothing},
                                                       {"learning_rate", &Options::learning_rate},
                                                       {"momentum", &Options::momentum},
                                                       {"beta1", &Options::beta1},
                                                       {"beta2", &Options::beta2},
                                                       {"epsilon", &Options::epsilon},
                                                       {"max_gradient_value", &Options::max_gradient_value},
                                                       {"max_gradient_norm", &Options::max_gradient_norm}});

template <class Enum>
Enum chosen(std::span<const std::string_view> names, const Value& value) {
  const auto found = std::ranges::find(names, value.to_string());
  std::string known;
  for (const std::string_view name : names) known.append(known.empty() ? "" : ", ").append(name);
  impl::require(found != names.end(), "expected one of {}, got {}", known, value.to_string());
  return static_cast<Enum>(found - names.begin());
}

double number_in(const Value& value) {
  return value.kind() == Value::Kind::Int ? static_cast<double>(value.to_int()) : value.to_float();
}

void set_option(Options& options, const std::string& name, const Value& value) {
  if (const auto number = std::ranges::find(kNumbers, name, &NumberOption::first); number != kNumbers.end()) {
    options.*number->second = number_in(value);
  } else if (name == "weight_decay") {
    if (value.kind() != Value::Kind::None) options.weight_decay = number_in(value);
  } else if (name == "nesterov") {
    options.nesterov = value.to_bool();
  } else if (name == "method") {
    options.method = value.to_string();
  } else if (name == "loss") {
    options.loss = chosen<Loss>(kLosses, value);
  } else {
    impl::require(name == "optimizer", "a trainer has none of that name");
    options.optimizer = chosen<Optimizer>(kOptimizers, value);
  }
}

Options options_of(const penlight_value* given) {
  Options options;
  if (given == nullptr) return options;
  for (const auto& [name, value] : value_of(given).entries()) {
    try {
      set_option(options, name.to_string(), value);
    } catch (const Error& error) {
      impl::fail(error.code(), "the option {}: {}", name.to_string(), error.cause());
    }
  }
  return options;
}

Trainer::Notes notes_of(const penlight_value* given) {
  Trainer::Notes notes;
  if (given == nullptr) return notes;
  for (const auto& [key, text] : value_of(given).entries()) notes[key.to_string()] = text.to_string();
  return notes;
}

const Trainer& trainer_of(const penlight_trainer* handle) { return not_null(handle, "trainer")->trainer; }

template <class Body>
bool doing(penlight_error** error, const Body& body) {
  return reporting(error, [&] {
    body();
    return true;
  });
}

Value run(const Trainer& trainer, penlight_pass pass, const std::vector<Value>& arguments, const Value& target) {
  if (pass == PENLIGHT_PASS_STEP) return trainer.step(arguments, target);
  if (pass == PENLIGHT_PASS_BACKWARD) return trainer.backward(arguments, target);
  if (pass == PENLIGHT_PASS_EVALUATE) return trainer.evaluate(arguments, target);
  impl::require(pass == PENLIGHT_PASS_INPUT_GRADIENTS, "there is no pass with the number {}", pass);
  const std::vector<Tensor> gradients = trainer.input_gradients(arguments, target);
  return Value::list({gradients.begin(), gradients.end()});
}

}  // namespace

penlight_trainer* penlight_trainer_new(penlight_module* module, const penlight_value* options, penlight_error** error) {
  return reporting(error, [&] { return new penlight_trainer{Trainer(from_handle(module), options_of(options))}; });
}

void penlight_trainer_free(penlight_trainer* trainer) { delete trainer; }

penlight_value* penlight_trainer_status(penlight_trainer* trainer, penlight_error** error) {
  return reporting(error, [&] { return to_handle(to_value(trainer_of(trainer).status())); });
}

penlight_value* penlight_trainer_weights(penlight_trainer* trainer, penlight_error** error) {
  return reporting(error, [&] { return to_handle(to_value(trainer_of(trainer).weights())); });
}

penlight_value* penlight_trainer_weight(penlight_trainer* trainer, const char* name, penlight_error** error) {
  return reporting(error, [&] { return to_handle(trainer_of(trainer).weight(not_null(name, "name"))); });
}

bool penlight_trainer_set_weight(penlight_trainer* trainer, const char* name, const penlight_value* tensor,
                                 penlight_error** error) {
  return doing(error,
               [&] { trainer_of(trainer).set_weight(not_null(name, "name"), value_of(tensor, "tensor").to_tensor()); });
}

bool penlight_trainer_set_trainable(penlight_trainer* trainer, const char* layer, bool trainable,
                                    penlight_error** error) {
  return doing(error, [&] { trainer_of(trainer).set_trainable(not_null(layer, "layer"), trainable); });
}

bool penlight_trainer_set_training(penlight_trainer* trainer, const char* layer, bool training,
                                   penlight_error** error) {
  return doing(error, [&] { trainer_of(trainer).set_training(not_null(layer, "layer"), training); });
}

bool penlight_trainer_set_learning_rate(penlight_trainer* trainer, double rate, penlight_error** error) {
  return doing(error, [&] { trainer_of(trainer).set_learning_rate(rate); });
}

penlight_value* penlight_trainer_run(penlight_trainer* trainer, penlight_pass pass,
                                     const penlight_value* const* arguments, size_t count, const penlight_value* target,
                                     penlight_error** error) {
  return reporting(error, [&] {
    return to_handle(run(trainer_of(trainer), pass, values_of(arguments, count, "arguments"),
                         target != nullptr ? value_of(target) : Value()));
  });
}

penlight_value* penlight_trainer_gradient(penlight_trainer* trainer, const char* name, penlight_error** error) {
  return reporting(error, [&] {
    const std::optional<Tensor> found = trainer_of(trainer).gradient(not_null(name, "name"));
    return to_handle(found ? Value(*found) : Value());
  });
}

bool penlight_trainer_update(penlight_trainer* trainer, penlight_error** error) {
  return doing(error, [&] { trainer_of(trainer).update(); });
}

bool penlight_trainer_clear_gradients(penlight_trainer* trainer, penlight_error** error) {
  return doing(error, [&] { trainer_of(trainer).clear_gradients(); });
}

bool penlight_trainer_save_weights(penlight_trainer* trainer, const char* path, penlight_error** error) {
  return doing(error, [&] { trainer_of(trainer).save_weights(not_null(path, "path")); });
}

bool penlight_trainer_load_weights(penlight_trainer* trainer, const char* path, penlight_error** error) {
  return doing(error, [&] { trainer_of(trainer).load_weights(not_null(path, "path")); });
}

bool penlight_trainer_save_checkpoint(penlight_trainer* trainer, const char* path, const penlight_value* notes,
                                      penlight_error** error) {
  return doing(error, [&] { trainer_of(trainer).save_checkpoint(not_null(path, "path"), notes_of(notes)); });
}

penlight_value* penlight_trainer_load_checkpoint(penlight_trainer* trainer, const char* path, penlight_error** error) {
  return reporting(error, [&] {
    const Trainer::Notes notes = trainer_of(trainer).load_checkpoint(not_null(path, "path"));
    return to_handle(Value::dict({notes.begin(), notes.end()}));
  });
}
