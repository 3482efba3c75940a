#include "values/state.h"

#include "graph/recorder.h"
#include "values/dict.h"

namespace penlight::impl {
namespace {

// `owner` keeps `contents` alive.
template <class Contents>
void remember(const Value& owner, Contents& contents) {
  Recorder& recorder = Recorder::current();
  if (recorder.can_undo(&contents)) return;
  recorder.undo_on_loss(&contents, [owner, &contents, old = contents]() mutable { std::swap(contents, old); });
}

}  // namespace

void begin_store_to(const Value& container) {
  Recorder::current().begin_state_store();
  if (container.kind() == Value::Kind::Object) remember(container, container.to_object().slots);
  if (container.kind() == Value::Kind::List) remember(container, container.list_items());
  if (container.kind() == Value::Kind::Dict) remember(container, container.to_dict().contents());
}

}  // namespace penlight::impl
