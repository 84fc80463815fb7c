#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "core/frontends/front_end.h"
#include "core/frontends/http/origins.h"
#include "weir/schedule.h"

namespace weir::http {
class Exchange;
}  // namespace weir::http

namespace weir::api {

struct Config {
  static constexpr const char* kName = "HTTP";
  /// See core/frontends/list.h.
  static constexpr std::size_t kDescriptorReserveDivisor = 2;

  std::string listen = "127.0.0.1:8420";
  /// The node's limits. The front end counts its connections and memory apart from the node's.
  node::Limits limits{};
  /// While no user is defined, a client needs no certificate.
  bool admit_anonymous = true;
  http::OriginPolicy sites{};
  /// How long each step of a request may wait for the cluster.
  Duration timeout = std::chrono::seconds(30);
  /// Reads a time zone's rules. Without it there is only UTC.
  std::function<Result<TimeZone>(const std::string&)> time_zone{};
  /// Serves /metrics and /health, if it is set.
  std::function<void(const http::Request&, const http::Exchange&)> monitor{};
};

/// Serves the HTTP API and the console for a node (docs/http.md).
std::unique_ptr<frontends::FrontEnd> make_server(Environment environment, node::Node& node,
                                                 const Config& config, trace::Tracer tracer);

}  // namespace weir::api
