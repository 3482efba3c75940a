#include "penlight/trainer.h"

#include "api/training_run.h"

namespace penlight {

struct __attribute__((visibility("hidden"))) Trainer::State : impl::TrainingRun {
  using TrainingRun::TrainingRun;
};

namespace {

using Goal = impl::TrainingRun::Goal;

// A build without training never calls `body`, so the linker drops all that it refers to.
template <class Body>
auto with_training([[maybe_unused]] const Body& body) -> decltype(body()) {
#ifdef PENLIGHT_WITHOUT_TRAINER
  impl::fail_with_hint(ErrorCode::Unsupported, "build it with -DPENLIGHT_TRAINING=ON",
                       "this Penlight was built without training");
#else
  return impl::guarded(body);
#endif
}

}  // namespace

Trainer::Trainer(const Module& module, const TrainerOptions& options)
    : state_(with_training([&] { return std::make_shared<State>(module.state_, options); })) {}

TrainerStatus Trainer::status() const {
  return with_training([&] { return state_->status(); });
}

std::vector<WeightInfo> Trainer::weights() const {
  return with_training([&] { return state_->weights(); });
}

Tensor Trainer::weight(std::string_view name) const {
  return with_training([&] { return state_->weight(name); });
}

void Trainer::set_weight(std::string_view name, const Tensor& value) const {
  with_training([&] { state_->set_weight(name, value); });
}

void Trainer::set_trainable(std::string_view layer, bool trainable) const {
  with_training([&] { state_->set_trainable(layer, trainable); });
}

void Trainer::set_training(std::string_view layer, bool training) const {
  with_training([&] { state_->set_training(layer, training); });
}

void Trainer::set_learning_rate(double rate) const {
  with_training([&] { state_->set_learning_rate(rate); });
}

double Trainer::step(const std::vector<Value>& arguments, const Value& target) const {
  return with_training([&] { return state_->run_batch(arguments, target, Goal::Update); });
}

double Trainer::backward(const std::vector<Value>& arguments, const Value& target) const {
  return with_training([&] { return state_->run_batch(arguments, target, Goal::Gradients); });
}

std::optional<Tensor> Trainer::gradient(std::string_view name) const {
  return with_training([&] { return state_->gradient(name); });
}

void Trainer::update() const {
  with_training([&] { state_->update(); });
}

void Trainer::clear_gradients() const {
  with_training([&] { state_->clear_gradients(); });
}

double Trainer::evaluate(const std::vector<Value>& arguments, const Value& target) const {
  return with_training([&] { return state_->run_batch(arguments, target, Goal::Loss); });
}

std::vector<Tensor> Trainer::input_gradients(const std::vector<Value>& arguments, const Value& target) const {
  return with_training([&] { return state_->input_gradients(arguments, target); });
}

void Trainer::save_weights(const std::string& path) const {
  with_training([&] { state_->save(path, nullptr); });
}

void Trainer::load_weights(const std::string& path) const {
  with_training([&] { state_->load(path, false); });
}

void Trainer::save_checkpoint(const std::string& path, const Notes& notes) const {
  with_training([&] { state_->save(path, &notes); });
}

Trainer::Notes Trainer::load_checkpoint(const std::string& path) const {
  return with_training([&] { return state_->load(path, true); });
}

}  // namespace penlight
