#pragma once

#include "penlight/tasks/tokenizer.h"
#include "support/folder.h"

namespace penlight::tasks {

/// From the file or folder at `path`, or else from the usual file in `folder`.
Tokenizer load_tokenizer(const Folder& folder, const std::filesystem::path& path = {});
Tokenizer parse_tokenizer(std::string_view contents);

}  // namespace penlight::tasks
