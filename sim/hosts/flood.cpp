#include <fmt/core.h>

#include <deque>

#include "core/wire/protocol.h"
#include "sim/faults/faults.h"

namespace weir::sim::faults {
namespace {

constexpr std::size_t kFloodConnections = 24;
constexpr std::size_t kFloodFrameBytes = std::size_t{160} << 10U;

/// A connection that sends its bytes, and then does nothing.
class Squatter final : Socket::Handler {
 public:
  Squatter(std::unique_ptr<Socket> socket, Bytes bytes) : socket_(std::move(socket)) {
    socket_->start(*this);
    socket_->pause_reading(true);
    socket_->write(std::move(bytes));
  }

 private:
  void on_bytes(std::string_view /*bytes*/) override {}
  void on_drained() override {}
  void on_closed(Error /*why*/) override {}

  std::unique_ptr<Socket> socket_;
};

/// A greeting, and a request of this size that waits for a catalog which never comes.
Bytes idle_poll(std::size_t size, Duration wait) {
  std::string bytes;
  encode_frame(bytes, wire::Frame(wire::hello()));
  const wire::GetMap poll{std::string(size, 'x'), {}, CatalogVersion(1U << 30U), wait};
  encode_frame(bytes, wire::Frame(wire::Request{wire::RequestId(1), poll}));
  return Bytes(std::move(bytes));
}

void expect_within_budget(ActiveFault& active, const Server& server) {
  const node::Node* node = server.serving();
  if (node == nullptr) return;
  // The oldest frame is never given up, and the last piece may not have been weighed yet.
  const std::uint64_t bound =
      active.stage.plan.limits.max_total_buffered_bytes + 2 * kFloodFrameBytes;
  const std::uint64_t held = node->footprint().client_bytes;
  if (held >= kFloodFrameBytes) active.took_effect();
  if (held <= bound) return;
  const std::string message = fmt::format(
      "Flooded, node {} held {} bytes for its clients; the bound is {}.", server.id(), held, bound);
  active.stage.world.after({}, [message] { throw Failure{"bounded", message}; });
}

}  // namespace

void flood(ActiveFault& active) {
  World& world = active.stage.world;
  Host& host = world.add_host(fmt::format("flood{}", world.hosts().size()));
  Process& process = host.spawn();
  auto& squatters = process.make<std::deque<Squatter>>();
  const Bytes whole = idle_poll(kFloodFrameBytes, active.fault.lasts);
  for (const Server* server : active.servers) {
    const auto squat = [&process, &squatters, address = server->address()](const Bytes& bytes) {
      process.environment().network.connect(
          address, [&squatters, bytes](Result<std::unique_ptr<Socket>> socket) {
            if (socket) squatters.emplace_back(std::move(*socket), bytes);
          });
    };
    for (std::size_t made = 0; made < kFloodConnections; ++made) {
      squat(active.rng.percent(30) ? whole : whole.slice(0, whole.size() - 1));
    }
    // Ever smaller polls take the room that the large ones leave, until clients' polls are refused.
    Duration delay{};
    for (std::size_t size = kFloodFrameBytes; size > 0; size /= 2) {
      delay += std::chrono::milliseconds(10);
      process.environment().clock.after(
          delay, [squat, bytes = idle_poll(size, active.fault.lasts)] { squat(bytes); });
    }
    active.at_end([&active, server] { expect_within_budget(active, *server); });
  }
  active.at_end([&host] { host.crash(); });
}

}  // namespace weir::sim::faults
