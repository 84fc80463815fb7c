#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "core/frontends/front_end.h"
#include "core/frontends/gateway.h"
#include "core/frontends/http/origins.h"
#include "core/frontends/http/service.h"
#include "core/node/node.h"
#include "real/loop.h"
#include "server/monitoring/metered_disk.h"
#include "server/program_watch.h"

namespace weir::server {

/// The pages of metrics and health, which docs/monitoring.md describes.
class Monitor final : private http::Site {
 public:
  /// At `--metrics`.
  static constexpr std::size_t kMaxConnections = 16;

  /// The arguments must outlive the monitor.
  Monitor(Environment environment, node::Node& node, const node::NodeConfig& config,
          const DiskReadings& disk, const ProgramWatch& programs, const real::Loop& loop);

  /// Adds the readings of a front end, which must outlive the monitor.
  void watch(const frontends::FrontEnd& front_end) { front_ends_.push_back(&front_end); }
  /// Serves the pages on a port of their own. Gives the address, with the chosen port.
  Result<std::string> listen(const std::string& address, http::OriginPolicy sites);
  /// Answers a request that has come to any port.
  void serve(http::Request request, const http::Exchange& exchange) override;

 private:
  std::optional<http::Refusal> screen(const http::Request& request) override;
  http::Response explain(const http::Refusal& refusal, const http::Request* request) override;
  [[nodiscard]] bool has_users() const;
  /// `user` is null for a caller who has not logged in.
  [[nodiscard]] http::Response page(std::string_view path, const User* user) const;

  node::Node& node_;
  const node::NodeConfig& config_;
  const DiskReadings& disk_;
  const ProgramWatch& programs_;
  const real::Loop& loop_;
  frontends::Gateway gateway_;
  std::vector<const frontends::FrontEnd*> front_ends_;
  http::OriginPolicy sites_;
  http::Service service_;
};

}  // namespace weir::server
