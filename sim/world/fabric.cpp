#include "sim/world/fabric.h"

#include <algorithm>
#include <charconv>

namespace weir::sim {
namespace {

// As on Linux: an unanswered SYN is sent again after 1, 2, 4 ... seconds, for two minutes in all.
constexpr Duration kFirstBackoff = std::chrono::seconds(1);
constexpr Duration kLastBackoff = std::chrono::seconds(64);

}  // namespace

class Fabric::Port final : public Listener {
 public:
  Port(Fabric& fabric, Address address, std::string text)
      : fabric_(fabric),
        address_(address),
        text_(std::move(text)),
        binding_(fabric.bindings_.at(address)) {}
  ~Port() override {
    // After its process has died, the address may belong to another.
    const auto found = fabric_.bindings_.find(address_);
    if (found != fabric_.bindings_.end() && found->second == binding_.lock()) {
      fabric_.bindings_.erase(found);
    }
  }

  [[nodiscard]] std::string address() const override { return text_; }

 private:
  Fabric& fabric_;
  Address address_;
  std::string text_;
  std::weak_ptr<Binding> binding_;
};

HostId Fabric::add_host(std::string name) {
  sites_.push_back({std::move(name)});
  return HostId(sites_.size() - 1);
}

Link& Fabric::link(HostId from, HostId to) {
  const auto found = links_.find({from, to});
  if (found != links_.end()) return found->second;
  const Rng rng = rng_.stream(sites_[from.value].name).stream(sites_[to.value].name);
  return links_.emplace(std::pair(from, to), Link{rng}).first->second;
}

Result<Fabric::Address> Fabric::resolve(HostId caller, const std::string& address) const {
  const std::size_t colon = address.rfind(':');
  const char* end = address.data() + address.size();
  std::uint16_t port = 0;
  const auto parsed = std::from_chars(address.data() + (colon + 1), end, port);
  if (colon == std::string::npos || colon == 0 || parsed.ec != std::errc() || parsed.ptr != end) {
    return fail(ErrorCode::invalid_argument, "the address '" + address + "' is not HOST:PORT");
  }
  const std::string name = address.substr(0, colon);
  if (name == "127.0.0.1" || name == "localhost" || name == "0.0.0.0") return Address(caller, port);
  const auto site = std::ranges::find(sites_, name, &Site::name);
  if (site == sites_.end())
    return fail(ErrorCode::unavailable, "no host has the address " + address);
  return Address(HostId(site - sites_.begin()), port);
}

Result<std::unique_ptr<Listener>> Fabric::listen(Caller caller, const std::string& address,
                                                 Network::Acceptor accept) {
  Result<Address> local = resolve(caller.host, address);
  if (!local) return fail(local.error());
  if (local->first != caller.host) {
    return fail(ErrorCode::io, "cannot listen on " + address + ": it is another host's address");
  }
  if (local->second == 0) local->second = sites_[caller.host.value].next_port++;
  if (bindings_.contains(*local)) {
    return fail(ErrorCode::io, "cannot listen on " + address + ": Address already in use");
  }
  bindings_[*local] = std::make_shared<Binding>(Binding{caller.lane, std::move(accept)});
  const std::string name = address.substr(0, address.rfind(':') + 1);
  return std::make_unique<Port>(*this, *local, name + std::to_string(local->second));
}

void Fabric::connect(Caller caller, const std::string& address,
                     Completion<std::unique_ptr<Socket>> done) {
  const Result<Address> to = resolve(caller.host, address);
  if (to) {
    dial({caller, *to, address, std::move(done), kFirstBackoff}, {});
  } else {
    scheduler_.after({}, [done = std::move(done), to] { done(fail(to.error())); }, caller.lane);
  }
}

void Fabric::dial(Dial attempt, Duration delay) {
  const Caller caller = attempt.caller;
  delay += link(caller.host, attempt.to.first).travel_time(speed);
  delay += link(attempt.to.first, caller.host).travel_time(speed);
  auto arrive = [this, attempt = std::move(attempt)]() mutable { answer(std::move(attempt)); };
  scheduler_.after(delay, std::move(arrive), caller.lane);
}

void Fabric::answer(Dial attempt) {
  const auto refuse = [&](const char* why) {
    attempt.done(fail(ErrorCode::unavailable, "cannot connect to " + attempt.text + ": " + why));
  };
  const HostId remote = attempt.to.first;
  bool silent = !sites_[remote.value].powered;
  for (Link* path : {&link(attempt.caller.host, remote), &link(remote, attempt.caller.host)}) {
    if (path->cuts == 0) continue;
    ++path->stalled;
    silent = true;
  }
  if (silent) {
    if (attempt.backoff > kLastBackoff) return refuse("Connection timed out");
    const Duration wait = std::exchange(attempt.backoff, attempt.backoff * 2);
    return dial(std::move(attempt), wait);
  }
  const auto found = bindings_.find(attempt.to);
  if (found == bindings_.end()) return refuse("Connection refused");

  Endpoint& near = add_endpoint(attempt.caller, remote);
  Endpoint& far = add_endpoint({remote, found->second->lane}, attempt.caller.host);
  Endpoint::join(near, far);
  // The kernel completes the handshake, even for a process that is paused.
  const auto accept = [&far, weak = std::weak_ptr(found->second)] {
    std::unique_ptr<Socket> socket = far.make_socket();
    if (const auto binding = weak.lock()) binding->accept(std::move(socket));
  };
  scheduler_.after({}, accept, found->second->lane);
  attempt.done(near.make_socket());
}

Endpoint& Fabric::add_endpoint(Caller owner, HostId remote) {
  std::erase_if(open_, [](const Endpoint* end) { return !end->open(); });
  open_.push_back(&endpoints_.emplace_back(EndpointId(endpoints_.size()), scheduler_, *owner.lane,
                                           owner.host, link(remote, owner.host), speed));
  open_.back()->certified = sites_[owner.host.value].certified;
  return *open_.back();
}

void Fabric::heal(HostId from, HostId to) {
  if (--link(from, to).cuts > 0) return;
  for (Endpoint* end : open_) {
    if (end->host() == to && end->peer().host() == from) end->retransmit();
  }
}

std::vector<Endpoint*> Fabric::connections(HostId host) {
  std::vector<Endpoint*> ends;
  for (Endpoint* end : open_) {
    if (end->host() == host && end->established()) ends.push_back(end);
  }
  return ends;
}

bool Fabric::holds_open(HostId host, HostId peer) const {
  return std::ranges::any_of(open_, [&](const Endpoint* end) {
    return end->open() && end->host() == host && end->peer().host() == peer;
  });
}

std::vector<Duration> Fabric::closings(HostId host) const {
  std::vector<Duration> times;
  for (const Endpoint& end : endpoints_) {
    const std::optional<Duration> closed = end.closed_at();
    if (closed && (end.host() == host || end.peer().host() == host)) times.push_back(*closed);
  }
  return times;
}

std::vector<Passage> Fabric::passages() const {
  std::vector<Passage> all;
  for (const Endpoint& end : endpoints_) {
    if (end.dialled()) continue;
    Passage& passage = all.emplace_back(end.passage());
    passage.from = sites_[end.peer().host().value].name;
    passage.to = sites_[end.host().value].name;
    passage.writer_closed = end.peer().closed_at().value_or(Passage::kNot);
    passage.reader_closed = end.closed_at().value_or(Passage::kNot);
  }
  return all;
}

std::vector<EndpointId> Fabric::just_heard(HostId host) const {
  std::vector<EndpointId> ends;
  for (const Endpoint* end : open_) {
    if (end->host() == host && end->dialled() && end->passage().last_read == scheduler_.now())
      ends.push_back(end->peer().passage().reader);
  }
  return ends;
}

void Fabric::disconnect(Caller caller) {
  for (Endpoint* end : open_) {
    if (!end->open() || !end->belongs_to(*caller.lane)) continue;
    if (sites_[caller.host.value].powered) {
      end->close();
    } else {
      end->vanish();
    }
  }
  // Destroyed only after the loop, because an acceptor may own a listener.
  std::vector<std::shared_ptr<Binding>> dropped;
  std::erase_if(bindings_, [&](const auto& entry) {
    if (entry.second->lane == caller.lane) dropped.push_back(entry.second);
    return entry.second->lane == caller.lane;
  });
}

void Fabric::set_power(HostId host, bool on) {
  if (std::exchange(sites_[host.value].powered, on) || !on) return;
  for (Endpoint* end : open_) {
    if (end->open() && end->peer().host() == host) end->peer_rebooted();
  }
}

}  // namespace weir::sim
