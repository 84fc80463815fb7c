#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/frontends/channel.h"
#include "core/node/config.h"

namespace weir::frontends {

/// Listens for a front end or for monitoring, and keeps its channels within limits.
class Port {
 public:
  struct Events {
    std::function<std::unique_ptr<Channel::Speaker>(Channel&)> accepted;
    /// Called a few times a second, before the speakers' own ticks.
    Callback tick;
    /// At the limit of connections, the oldest is dropped for a new one. If not, the new one is.
    bool drops_oldest = false;
  };

  /// Gives the socket that a channel is to use in place of an accepted one, or null to drop it.
  using Prepare = std::function<std::unique_ptr<Socket>(std::unique_ptr<Socket>)>;

  Port(Environment environment, const node::Limits& limits, Events events);

  /// Adds a listener, and gives its address with the chosen port. All listeners share the limits.
  Result<std::string> listen(Network& network, const std::string& address, Prepare prepare);
  Result<std::string> listen(const std::string& address) {
    return listen(environment_.network, address,
                  [](std::unique_ptr<Socket> socket) { return socket; });
  }
  /// Stops listening, and calls `stopped` once the last channel has gone, or after a second.
  void stop(Callback stopped);

  [[nodiscard]] std::size_t channels() const { return channels_.size(); }
  /// Half of the memory budget is in use, so a client with requests pending should not add more.
  [[nodiscard]] bool strained() const { return bytes_ > limits_.max_total_buffered_bytes / 2; }
  /// Visits the speakers, which must all be of this type.
  template <class Speaker>
  void for_each(auto visit) {
    for (auto& [number, each] : channels_)
      std::invoke(visit, static_cast<Speaker&>(*each.speaker_));
  }

 private:
  friend Channel;

  void accept(std::unique_ptr<Socket> socket);
  void tick();
  void account(std::size_t before, std::size_t after);
  void shed();
  void discard(std::uint64_t number);
  void destroy_discarded();

  Environment environment_;
  const node::Limits& limits_;
  Events events_;
  std::uint64_t last_number_ = 0;
  std::size_t bytes_ = 0;
  std::vector<std::uint64_t> discarded_;
  Deferred shed_;
  Deferred destroy_;
  Timer tick_;
  Callback stopped_;
  Timer farewell_;
  std::map<std::uint64_t, Channel> channels_;
  std::vector<std::unique_ptr<Listener>> listeners_;
};

}  // namespace weir::frontends
