#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "core/client/session.h"

namespace weir::api {

/// Waits for partitions to get messages. All who wait at one offset share one long poll, which also
/// serves those who come after they have left.
class Watches {
 public:
  struct Spot {
    std::string stream;
    std::uint64_t stream_id = 0;
    std::uint32_t partition = 0;
    Offset end;
    friend auto operator<=>(const Spot&, const Spot&) = default;
  };

  explicit Watches(client::Session& session) : session_(session) {}

  /// Calls `news`, if that still exists, when there is a message at the spot or the wait fails.
  void add(const Spot& spot, std::weak_ptr<Callback> news);
  void close() { lifetime_.renew(); }

 private:
  void poll(const Spot& spot);

  client::Session& session_;
  std::map<Spot, std::vector<std::weak_ptr<Callback>>> waiters_;
  Lifetime lifetime_;
};

}  // namespace weir::api
