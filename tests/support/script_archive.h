#pragma once

#include <map>
#include <string>
#include <string_view>

#include "penlight/module.h"

// Archives made in a test, for code and data that PyTorch would not write.

namespace penlight::test {

/// Contents by name.
using Entries = std::map<std::string, std::string>;

/// A zip file with the entries stored under one root folder.
std::string zipped(const Entries& entries);

/// The entries of one of PyTorch's archives, named from its root folder.
Entries unzipped(std::string_view file);

/// A TorchScript archive whose root is an object of the class `__torch__.M`, which `code` defines.
/// `fields` is the pickled keys and values of its state.
Entries script_entries(std::string code, std::string_view fields = {});

/// Loads an archive whose root has these methods, each indented by two spaces.
Module load_script(const std::string& methods, const LoadOptions& options = {}, std::string_view fields = {});

}  // namespace penlight::test
