#pragma once

#include <vector>

#include "handles.h"

namespace penlight::python {

/// Values in a row, as the C interface takes them.
class Values {
 public:
  /// `items` are as `_arguments.py` leaves them: built-in values of bounded depth, and Tensors, which must outlive
  /// this.
  explicit Values(nb::handle items);

  const penlight_value* const* data() const { return pointers_.data(); }
  size_t size() const { return pointers_.size(); }

 private:
  std::vector<Owned<penlight_value>> owned_;
  std::vector<const penlight_value*> pointers_;
};

nb::object to_python(const penlight_value* value);

}  // namespace penlight::python
