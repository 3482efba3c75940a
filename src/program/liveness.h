#pragma once

#include "program/function.h"

namespace penlight::impl {

/// Sets `Slot::dies`, and gives each instruction the registers that a branch to it leaves unread.
void mark_last_uses(Function& function);

}  // namespace penlight::impl
