#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "core/frontends/front_end.h"
#include "core/frontends/gateway.h"
#include "core/node/node.h"
#include "real/loop.h"
#include "server/monitoring/http_server.h"
#include "server/monitoring/metered_disk.h"
#include "server/program_watch.h"

namespace weir::server {

/// The pages at `--metrics`, which docs/monitoring.md describes.
class Monitor {
 public:
  /// The arguments must outlive the monitor.
  Monitor(Environment environment, node::Node& node, const node::NodeConfig& config,
          const DiskReadings& disk, const ProgramWatch& programs, const real::Loop& loop);

  /// Adds the readings of a front end, which must outlive the monitor.
  void watch(const frontends::FrontEnd& front_end) { front_ends_.push_back(&front_end); }
  /// As an `HttpServer::Handler`.
  void serve(const HttpServer::Request& request, const HttpServer::Reply& reply);

 private:
  [[nodiscard]] bool has_users() const;
  /// `user` is null for a caller who has not logged in.
  [[nodiscard]] HttpServer::Page page(std::string_view path, const User* user) const;

  node::Node& node_;
  const node::NodeConfig& config_;
  const DiskReadings& disk_;
  const ProgramWatch& programs_;
  const real::Loop& loop_;
  frontends::Gateway gateway_;
  std::vector<const frontends::FrontEnd*> front_ends_;
};

}  // namespace weir::server
