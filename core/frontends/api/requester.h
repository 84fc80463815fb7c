#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/client/tools/requests.h"
#include "core/client/tracking/responses.h"
#include "core/frontends/api/replies.h"

namespace weir::api {

/// Sends requests to the namespace's handlers, as an application's instance does.
class Requester {
 public:
  using Done = std::function<void(const tl::expected<std::string, Problem>&)>;

  Requester(Environment environment, client::Session& session)
      : environment_(environment), session_(session) {}

  void request(tools::JsonRequest request, std::vector<Header> headers, Duration timeout,
               Done done);
  void close() {
    lifetime_.renew();
    responses_.reset();
  }

 private:
  /// Begins to follow `$result` from its end, unless that has been done.
  void open(const Completion<void>& done);

  Environment environment_;
  client::Session& session_;
  std::optional<tracking::Responses> responses_;
  /// The request that ends next does so with a handler's result.
  bool answered_ = false;
  Lifetime lifetime_;
};

}  // namespace weir::api
