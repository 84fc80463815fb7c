#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "core/client/operations.h"
#include "core/wire/groups.h"

namespace weir::kafka {

/// How many records each of a namespace's groups has yet to commit. Its questions need no entry in
/// any log, so an idle cluster stays idle.
class GroupLags {
 public:
  /// By group and topic.
  using Lags = std::map<std::pair<std::string, std::string>, std::uint64_t>;

  GroupLags(const routing::Cluster& cluster, client::Operations& operations, Duration patience)
      : cluster_(cluster), operations_(operations), patience_(patience) {}

  /// Does nothing while the last measurement goes on, and then never calls `measured`.
  void measure(Callback measured = [] {});
  void forget() { lags_.clear(); }
  /// A topic is left out if one of its partitions has not answered.
  [[nodiscard]] const Lags& lags() const { return lags_; }

 private:
  void compare(wire::AllPositions positions, const Callback& measured);

  const routing::Cluster& cluster_;
  client::Operations& operations_;
  Duration patience_;
  bool measuring_ = false;
  Lags lags_;
};

}  // namespace weir::kafka
