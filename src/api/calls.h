#pragma once

#include <string_view>
#include <vector>

#include "api/boundary.h"
#include "runtime/session.h"

class __attribute__((visibility("hidden"))) penlight::Module::State : public impl::Session {
 public:
  using Session::Session;
};

namespace penlight::impl {

penlight::Value call_method(Session& session, std::string_view name, const std::vector<penlight::Value>& arguments,
                            Session::Probes probes, Stops stops = {}, const CallOptions& options = {});

/// Something to do with a session while a recorder is current. Its result goes to the app.
using Work = FunctionRef<Value(Boundary& boundary, Exchange::Run run)>;

/// Does `work` while no call runs.
penlight::Value work_alone(Session& session, Work work);

}  // namespace penlight::impl
