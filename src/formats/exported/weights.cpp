#include "formats/exported/weights.h"

#include "formats/containers/byte_reader.h"
#include "formats/exported/encoding.h"
#include "formats/pickled_values.h"
#include "values/dict.h"

namespace penlight::impl::exported {
namespace {

class NoObjects : public ObjectMaker {
 public:
  Value make_object(const std::string& class_name, const Value& /*state*/) override { refuse_object(class_name); }
  Value make_enum(const std::string& class_name, const Value& /*value*/) override { refuse_object(class_name); }
  bool takes_subclasses() const override { return true; }
};

void require_little_endian(const Archive& archive) {
  if (archive.has("byteorder") && as_text(archive.read("byteorder")) == "big") {
    fail_with_hint(ErrorCode::Unsupported, "export the model on an x86 or ARM machine",
                   "the model was saved on a big-endian machine");
  }
}

int64_t fixed_number(const Json& number) { return choice_of(number).value->to_int(); }

Dims fixed_numbers(const Json& list) {
  if (list.items().size() > kMaxRank) {
    fail(ErrorCode::Unsupported, "a tensor has {} dimensions, but the limit is {}", list.items().size(), kMaxRank);
  }
  Dims dims;
  for (const Json& item : list.items()) dims.push_back(fixed_number(item));
  return dims;
}

}  // namespace

void refuse_object(std::string_view name) {
  fail_with_hint(ErrorCode::Unsupported,
                 "hold plain tensors in the model; for a tensor subclass, save exported.run_decompositions()",
                 "the model holds {}, a tensor subclass or a custom object that needs its own code", name);
}

NamedTensors WeightReader::read_flat() {
  NamedTensors tensors;
  // Until PyTorch 2.2, these pickles had names that end in .json.
  for (const char* entry : {"serialized_state_dict.pt", "serialized_state_dict.json", "serialized_constants.pt",
                            "serialized_constants.json"}) {
    if (archive_.has(entry)) add_pickled(entry, tensors);
  }
  return tensors;
}

NamedTensors WeightReader::read(const std::string& model) {
  require_little_endian(archive_);
  NamedTensors tensors;
  for (const std::string_view kind : {"weights", "constants"}) {
    const std::string folder = fmt::format("data/{}/", kind);
    if (const std::string pickled = folder + model + ".pt"; archive_.has(pickled)) {
      add_pickled(pickled, tensors);
      continue;
    }
    const std::string entry = fmt::format("{}{}_{}_config.json", folder, model, kind);
    const Json index = Json::parse(as_text(archive_.read(entry)), entry);
    for (const Json& description : index["config"].members()) {
      const bool is_pickled = description["use_pickle"].to_bool();
      if (is_pickled && description.find("tensor_meta") == nullptr) refuse_object(description.key());
      tensors[description.key()] = is_pickled ? read_pickled(folder + description["path_name"].to_text())
                                              : Value(raw_tensor(folder, description));
    }
  }
  return tensors;
}

// The entry is what torch.save writes: an archive of its own.
Value WeightReader::read_pickled(const std::string& entry) {
  const Archive nested(archive_.read(entry));
  require_little_endian(nested);
  NoObjects objects;
  PickledValues values(nested, objects);
  Value saved = values.read("data.pkl", "data/");
  bytes_ += values.weight_bytes();
  return saved;
}

void WeightReader::add_pickled(const std::string& entry, NamedTensors& tensors) {
  if (archive_.entry(entry).size == 0) return;
  const Value saved = read_pickled(entry);
  for (const auto& [name, value] : saved.to_dict().entries()) tensors[name.to_text()] = value;
}

Tensor WeightReader::raw_tensor(const std::string& folder, const Json& description) {
  const Json& meta = description["tensor_meta"];
  const DType dtype = dtype_of(meta["dtype"]);
  const View view{fixed_numbers(meta["sizes"]), fixed_numbers(meta["strides"]), fixed_number(meta["storage_offset"])};
  const std::string entry = folder + description["path_name"].to_text();
  std::shared_ptr<Storage>& storage = storages_[{entry, real_dtype(dtype)}];
  if (storage == nullptr) {
    // A decoder's empty caches, one after another, are inflated once.
    if (!last_read_.second || !archive_.are_deflated_alike(last_read_.first, entry))
      last_read_ = {entry, archive_.read(entry)};
    const Buffer& data = last_read_.second;
    storage = Storage::constant(dtype, data);
    bytes_ += data.size();
  }
  // PyTorch would fill it with zeros, and give results that mean nothing.
  if (storage->numel() == 0 && numel(view.sizes) > 0) {
    fail_with_hint(ErrorCode::InvalidModel, "export the model with real weights, not fake or meta tensors",
                   "the file has no data for the weight {}", description.key());
  }
  const Json* wants_gradient = meta.find("requires_grad");
  return as_saved({storage, dtype, view}, wants_gradient != nullptr && wants_gradient->to_bool());
}

}  // namespace penlight::impl::exported
