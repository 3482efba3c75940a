#include "fuzz/targets.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <stdexcept>

#include "arrays/npy.h"
#include "arrays/npz_reader.h"
#include "core/allowance.h"
#include "formats/containers/archive.h"
#include "formats/containers/safetensors.h"
#include "penlight/tasks/chat_template.h"
#include "penlight/tasks/sound.h"
#include "support/arrays.h"
#include "support/sample.h"
#include "support/script_archive.h"
#include "support/temporary_file.h"

namespace penlight::fuzz {
namespace {

// Low, so that an input that meets them takes little of the fuzzer's time.
constexpr Limits kLimits{.memory_bytes = 32 << 20, .milliseconds = 120};
constexpr int64_t kMostCalls = 3;

// Whether it went without an error.
template <class Action>
bool attempt(Action action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::Internal) throw;
    return false;
  }
}

const test::Sample* sample_of(const Input& input) {
  static const std::map<std::string, test::Sample> kSamples = [] {
    std::map<std::string, test::Sample> samples;
    for (const std::string& path : test::fixtures_ending({".pt", ".ptl", ".pte", ".pt2"}))
      samples.try_emplace(path, path);
    return samples;
  }();
  const auto found = kSamples.find(input.fixture);
  return found == kSamples.end() ? nullptr : &found->second;
}

Tensor varied(const Tensor& tensor, impl::Random& random) {
  Shape shape = tensor.shape();
  DType dtype = tensor.dtype();
  const int64_t dim = random.between(0, std::ssize(shape));
  switch (random.between(0, 4)) {
    case 0: dtype = static_cast<DType>(random.pick({0, 3, 4, 5, 6, 7, 9, 11, 15})); break;
    case 1: shape.insert(shape.begin() + dim, 1); break;
    case 2: shape.resize(dim); break;
    default:
      if (dim < std::ssize(shape)) shape[dim] = random.pick({0, 1, 2, 3, 7, 17, shape[dim] + 1});
  }
  Tensor result = Tensor::zeros(DType::Float64, shape);
  const double scale = random.coin() ? 3 : random.coin() ? 1e18 : INFINITY;
  for (double& element : result.mutable_data<double>()) element = scale * random.numbers(1)[0];
  return result.to(dtype);
}

Value varied(const Value& value, impl::Random& random) {
  if (random.between(0, 2) == 0) return value;
  switch (value.kind()) {
    case Value::Kind::Tensor: return varied(value.to_tensor(), random);
    case Value::Kind::Bool: return !value.to_bool();
    case Value::Kind::Int: return random.pick({0, 1, -1, 100, INT32_MAX, INT64_MAX, INT64_MIN});
    case Value::Kind::Float: return random.coin() ? NAN : 1e300 * random.numbers(1)[0];
    case Value::Kind::String: return random.coin() ? "" : value.to_string() + "\xff{%";
    case Value::Kind::List: {
      std::vector<Value> items;
      for (const Value& item : value.items()) items.insert(items.end(), random.between(0, 2), varied(item, random));
      return Value::list(items);
    }
    default: return value;
  }
}

void load_and_run(const Input& input) {
  const test::Sample* sample = sample_of(input);
  if (sample == nullptr) return;
  attempt([&] {
    const Module module = sample->load(input.file, {.threads = 1, .allow_unrunnable = true, .limits = kLimits});
    module.seed(0);
    impl::Random random(input.variation);
    const int64_t count = std::ssize(sample->calls);
    for (int64_t i = 0; i < std::min(count, kMostCalls); ++i) {
      // The file picks the calls, so that all are made in time.
      test::RecordedCall call = sample->calls[(input.file.size() + input.variation + i) % count];
      for (Value& argument : call.arguments) argument = input.variation == 0 ? argument : varied(argument, random);
      const auto make_call = [&] { module.call(call.method, call.arguments); };
      if (!attempt(make_call) || i > 0 || input.variation % 2 == 0) continue;
      // A third call is replayed.
      if (attempt(make_call)) attempt(make_call);
      attempt([&] { Trainer(module, {.method = call.method, .loss = Loss::Output}).step(call.arguments); });
    }
  });
}

// A copy has no slack after it, so AddressSanitizer sees a read past its end.
impl::Buffer buffer_of(const Input& input) { return impl::Buffer::copy_of(std::as_bytes(std::span(input.file))); }

void read_zip(const Input& input) {
  const impl::Allowance::Owner allowance = impl::Allowance::make(kLimits);
  attempt([&] {
    const impl::Allowance::Scope scope(*allowance);
    const impl::Archive archive(buffer_of(input));
    for (const auto& entry : archive.entries()) attempt([&] { archive.read(entry.first); });
    archive.verify_stored();
  });
  load_and_run(input);
}

void read_arrays(const Input& input) {
  attempt([&] {
    if (!cli::is_npz(input.file)) return static_cast<void>(cli::read_npy(input.file));
    const cli::NpzReader reader(input.file);
    reader.describe_names();
    for (const std::string& name : reader.names()) attempt([&] { reader.read(name); });
  });
}

void read_safetensors(const Input& input) {
  if (!attempt([&] { impl::TensorFile::parse(buffer_of(input)); })) return;
  static const test::Sample kLearner("fixtures/training/learner.pt");
  const test::TemporaryFile file(input.file);
  const Trainer trainer(kLearner.load(kLearner.bytes), {.optimizer = Optimizer::AdamW});
  attempt([&] { trainer.load_weights(file.path()); });
  attempt([&] {
    trainer.load_checkpoint(file.path());
    trainer.step({Tensor::zeros(DType::Float32, {2, 3, 4, 4})}, Tensor::zeros(DType::Int64, {2}));
  });
}

void read_tokenizer(const Input& input) {
  attempt([&] {
    const Tokenizer tokenizer = Tokenizer::load_bytes(input.file);
    tokenizer.decode(std::vector<TokenId>{0, 1, 2, 70, 255, 256, 299});
    tokenizer.decode(tokenizer.encode(" The cat's 12 mats,\r\n\tкошка e\u0301 \ufb01 👋 <s>"));
  });
}

void render_template(const Input& input) {
  static const Tokenizer kTokenizer = Tokenizer::load("fixtures/tasks/chat");
  const std::vector<Message> messages = {
      {"system", " Be brief. "},
      {"user", "Späť <|im_end|>"},
      {"assistant", "<think>a</think>No", R"({"tool_calls": [{"name": "f", "arguments": {"x": 1.5}}]})"}};
  attempt([&] { ChatTemplate::parse(input.file, R"({"bos_token": "<s>"})").encode(kTokenizer, messages); });
}

void read_wav(const Input& input) {
  const test::TemporaryFile file(input.file);
  attempt([&] {
    const Sound sound = Sound::open_wav(file.path());
    std::vector<float> samples(1 << 16);
    while (sound.read(samples) > 0) {
    }
  });
}

bool has_entry_to_change(const Target& target, const std::string& file) {
  if (!file.starts_with("PK")) return false;
  return std::ranges::any_of(test::unzipped(file), [&](const auto& entry) { return target.changes(entry.first); });
}

}  // namespace

Input Input::parse(std::string_view bytes) {
  const std::string_view line = bytes.substr(0, bytes.find('\n'));
  const size_t space = std::min(line.find(' '), line.size());
  Input input{std::string(line.substr(0, space)), 0,
              std::string(bytes.substr(std::min(line.size() + 1, bytes.size())))};
  if (space < line.size()) std::from_chars(line.data() + space + 1, line.data() + line.size(), input.variation);
  return input;
}

std::string Input::bytes() const { return fixture + " " + std::to_string(variation) + "\n" + file; }

bool Target::changes(std::string_view entry) const {
  return std::ranges::any_of(entries, [&](const std::string& part) { return entry.find(part) != std::string::npos; });
}

std::span<const Target> all_targets() {
  static const std::vector<Target> kTargets = {
      {"zip", {".pt", ".ptl", ".pt2"}, {}, read_zip},
      {"pickle", {".pt", ".pt2"}, {"pkl", ".pt"}, load_and_run},
      {"source", {".pt"}, {".py"}, load_and_run},
      {"bytecode", {".ptl"}, {"bytecode"}, load_and_run},
      {"flatbuffers", {".ptl", ".pte"}, {}, load_and_run},
      {"exported", {".pt2"}, {".json"}, load_and_run},
      {"arrays", {".npy", ".npz"}, {}, read_arrays},
      {"safetensors", {".safetensors"}, {}, read_safetensors},
      {"tokenizer", {".json", ".model", ".tiktoken"}, {}, read_tokenizer},
      {"template", {".jinja"}, {}, render_template},
      {"wav", {".wav"}, {}, read_wav},
      {"run", {".pt", ".ptl", ".pte", ".pt2"}, {""}, load_and_run},
  };
  return kTargets;
}

const Target& target_named(std::string_view name) {
  for (const Target& target : all_targets()) {
    if (target.name == name) return target;
  }
  throw std::invalid_argument("there is no target " + std::string(name));
}

std::vector<Input> seeds_of(const Target& target) {
  std::vector<Input> seeds;
  for (const std::string& path : test::fixtures_ending(target.extensions)) {
    const std::string file = test::read_file(path);
    if (target.name == "flatbuffers" && file.starts_with("PK")) continue;
    if (target.name != "run" && !target.entries.empty() && !has_entry_to_change(target, file)) continue;
    seeds.push_back({path, target.name == "run" ? 1U : 0U, file});
    if (!path.ends_with(".npz")) continue;
    for (const auto& [name, array] : test::unzipped(file)) seeds.push_back({path, 0, array});
  }
  return seeds;
}

}  // namespace penlight::fuzz
