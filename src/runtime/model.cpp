#include "runtime/model.h"

#include "core/cancellation.h"
#include "core/platform/process.h"
#include "formats/load.h"
#include "graph/generator.h"
#include "program/modules.h"
#include "runtime/all_operators.h"
#include "runtime/devices.h"
#include "runtime/model_info.h"

namespace penlight::impl {
namespace {

int checked_threads(const LoadOptions& options) {
  require(options.threads >= 0 && options.threads <= kMaxThreads, "the number of threads must be from 0 to {}, got {}",
          kMaxThreads, options.threads);
  return options.threads;
}

}  // namespace

Buffer open_file(const std::string& path, const LoadOptions& options) {
  return options.map_files ? Buffer::map_file(path) : Buffer::copy_of_file(path);
}

Model::Lease::Lease(Model& model) : model_(model) {
  const std::lock_guard lock(model.idle_mutex_);
  if (model.idle_.empty()) {
    model.idle_.reserve(++model.workspace_count_);  // So that giving it back can't fail.
    workspace_ = std::make_unique<Workspace>(model.planner_);
  } else {
    workspace_ = std::move(model.idle_.back());
    model.idle_.pop_back();
  }
}

Model::Lease::~Lease() {
  const std::lock_guard lock(model_.idle_mutex_);
  model_.idle_.push_back(std::move(workspace_));
}

Model::Model(FunctionRef<Buffer()> open, const LoadOptions& options)
    : allowance_(Allowance::make(options.limits)),
      backend_(checked_threads(options), cpu::best_simd(), find_cores(),
               options.float16_arithmetic && options.device != Device::Vulkan),
      planner_(backend_, {.extra_weight_bytes = options.extra_weight_bytes}, options.quantize),
      keeps_channels_last_(options.keep_channels_last) {
  const Allowance::Scope allowance(*allowance_);
  const CancellationScope timed({.milliseconds = limits().milliseconds, .steps = limits().load_steps});
  const Buffer file = open();
  allowance_->allow_for_file(file.size());
  Generator generator(random_seed());
  const Lease workspace(*this);
  const Recorder::Scope scope(workspace->recorder);
  workspace->recorder.generator = &generator;
  std::vector<Buffer> data_files;
  for (const std::string& path : options.data_files)
    allowance_->allow_for_file(data_files.emplace_back(open_file(path, options)).size());
  {
    const auto lock = lock_operators();
    program_ = load_program(file, all_operators(), {data_files, options.verify_checksums, options.flat_arguments});
  }
  workspace->recorder.flush();
  if (options.eval) set_training_mode(program_->root, "", false);
  info_ = describe_model(*program_);
  if (!options.allow_unrunnable) require_runnable(*program_, info_);
  tracker_ = tracker_for(*program_);
  offload_ = open_device(options, planner_);
}

void Model::release_memory() {
  planner_.forget_plans();
  if (const auto accelerator = offload_ ? offload_->accelerator() : nullptr) accelerator->release_memory();
  const std::lock_guard lock(idle_mutex_);
  workspace_count_ -= idle_.size();
  idle_.clear();
}

}  // namespace penlight::impl
