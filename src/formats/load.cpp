#include "formats/load.h"

namespace penlight::impl {

std::unique_ptr<Program> load_program(const Buffer& file, const Registry& /*registry*/) {
  fail(ErrorCode::InvalidModel, "the file of {} bytes is in no format that Penlight reads", file.size());
}

}  // namespace penlight::impl
