#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "sim/world/endpoint.h"
#include "sim/world/link.h"
#include "sim/world/scheduler.h"

namespace weir::sim {

/// The network between a world's hosts. An address is `NAME:PORT`, where a loopback name stands for
/// the caller's own host.
class Fabric {
 public:
  /// A process, as the network sees it.
  struct Caller {
    HostId host;
    Scheduler::Lane* lane = nullptr;
  };

  Fabric(Scheduler& scheduler, Rng rng) : scheduler_(scheduler), rng_(rng) {}

  HostId add_host(std::string name);
  /// The host's connections prove this name from now on, as those of TLS do.
  void certify(HostId host, std::string name) { sites_[host.value].certified = std::move(name); }
  Link& link(HostId from, HostId to);

  Result<std::unique_ptr<Listener>> listen(Caller caller, const std::string& address,
                                           Network::Acceptor accept);
  void connect(Caller caller, const std::string& address, Completion<std::unique_ptr<Socket>> done);

  /// Stalls everything from one host to the other, until as many heals as cuts.
  void cut(HostId from, HostId to) { ++link(from, to).cuts; }
  void heal(HostId from, HostId to);
  /// The host's ends of its established connections, oldest first.
  std::vector<Endpoint*> connections(HostId host);

  /// Whether `host` has not closed its end of some connection with `peer`.
  [[nodiscard]] bool holds_open(HostId host, HostId peer) const;
  /// When either end of any connection of the host was closed.
  [[nodiscard]] std::vector<Duration> closings(HostId host) const;
  /// Of each connection that has been accepted, from its dialler.
  [[nodiscard]] std::vector<Passage> passages() const;
  /// The accepting ends from which the host has read at this very time.
  [[nodiscard]] std::vector<EndpointId> just_heard(HostId host) const;

  /// Closes a dead process's listeners and connections, in silence if its host is off.
  void disconnect(Caller caller);
  /// A host that is off answers nothing.
  void set_power(HostId host, bool on);

  NetworkSpeed speed;

 private:
  class Port;
  using Address = std::pair<HostId, std::uint16_t>;
  struct Site {
    std::string name;
    bool powered = true;
    std::uint16_t next_port = 32768;
    std::optional<std::string> certified{};
  };
  struct Binding {
    Scheduler::Lane* lane = nullptr;
    Network::Acceptor accept;
  };
  struct Dial {
    Caller caller;
    Address to;
    std::string text;
    Completion<std::unique_ptr<Socket>> done;
    Duration backoff;
  };

  [[nodiscard]] Result<Address> resolve(HostId caller, const std::string& address) const;
  void dial(Dial attempt, Duration delay);
  void answer(Dial attempt);
  Endpoint& add_endpoint(Caller owner, HostId remote);

  Scheduler& scheduler_;
  Rng rng_;
  std::vector<Site> sites_;
  std::map<std::pair<HostId, HostId>, Link> links_;
  std::map<Address, std::shared_ptr<Binding>> bindings_;
  /// Closed ends stay, without their buffers, so that events need not count references to them.
  std::deque<Endpoint> endpoints_;
  std::vector<Endpoint*> open_;
};

/// One process's access to the fabric.
class SimNetwork final : public Network {
 public:
  SimNetwork(Fabric& fabric, Fabric::Caller caller) : fabric_(fabric), caller_(caller) {}

  Result<std::unique_ptr<Listener>> listen(const std::string& address, Acceptor accept) override {
    caller_.lane->expect_on_loop("Network::listen");
    return fabric_.listen(caller_, address, std::move(accept));
  }
  void connect(const std::string& address, Completion<std::unique_ptr<Socket>> done) override {
    caller_.lane->expect_on_loop("Network::connect");
    fabric_.connect(caller_, address, std::move(done));
  }
  void kill() { fabric_.disconnect(caller_); }

 private:
  Fabric& fabric_;
  Fabric::Caller caller_;
};

}  // namespace weir::sim
