#include "server/descriptor_budget.h"

#include <fmt/core.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include <algorithm>

#include "real/posix.h"
#include "server/monitoring/monitor.h"

namespace weir::server {

real::DiskOptions budget_descriptors(ServerSettings& settings, std::size_t& handshakes,
                                     const Log& log) {
  // The standard streams, the loop, the listeners, the directory, and what is open for a moment.
  constexpr std::size_t kOwn = 24;
  constexpr std::size_t kFewestPeers = 4;
  real::DiskOptions disk;
  rlimit files{};
  if (::getrlimit(RLIMIT_NOFILE, &files) != 0) return disk;
  if (const rlimit raised{files.rlim_max, files.rlim_max};
      ::setrlimit(RLIMIT_NOFILE, &raised) == 0) {
    files = raised;
  }
  std::size_t left = files.rlim_cur;
  const auto take = [&left](std::size_t wanted) {
    const std::size_t given = std::min(wanted, left / 2);
    left -= given;
    return given;
  };
  node::Limits& limits = settings.node.limits;
  disk.max_open_files = take(std::min<std::size_t>(disk.max_open_files, files.rlim_cur / 4));
  handshakes = take(std::min<std::size_t>(handshakes, files.rlim_cur / 8));
  take(kOwn + (settings.metrics.empty() ? 0 : Monitor::kMaxConnections));
  // Of MQTT's listeners, the first is among those.
  take(std::max<std::size_t>(settings.front_ends.mqtt.listen.size(), 1) - 1);
  // Each peer has a link in either direction.
  const std::size_t peers = std::max({left / 16, settings.node.peers.size(), kFewestPeers});
  take(std::min(peers, wire::kMaxNodes));
  limits.spare_connections = take(std::min(peers, limits.spare_connections));
  const auto fit = [&](std::size_t& connections, std::size_t room, std::string_view kind) {
    if (room >= connections) return;
    log.write(LogLevel::warning,
              fmt::format("the limit of {} open files leaves room for {} {}, not {}",
                          files.rlim_cur, room, kind, connections));
    connections = room;
  };
  settings.front_ends.for_each_enabled([&](auto& config) {
    config.limits.spare_connections = take(limits.spare_connections);
    fit(config.limits.max_connections, left - left / config.kDescriptorReserveDivisor,
        fmt::format("{} connections", config.kName));
    left -= config.limits.max_connections;
  });
  fit(limits.max_connections, left, "connections");
  // Closing a file that has changed costs a sync, so the disk gets what is left over. This many
  // suffice for the newest segment and index of every partition that a cluster can have.
  constexpr std::size_t kMostSpareForFiles = 32'768;
  disk.max_open_files += std::min(left - limits.max_connections, kMostSpareForFiles);
  return disk;
}

void DescriptorWatch::look() {
  next_.set(std::chrono::seconds(1), [this] { look(); });
  const int made = ::eventfd(0, EFD_CLOEXEC);
  const int error = made < 0 ? errno : 0;
  const real::Descriptor probe(made);
  const bool lacking = error == EMFILE || error == ENFILE;
  if (std::exchange(short_, lacking) == lacking) return;
  if (!lacking) return log_.write(LogLevel::info, "there are file descriptors again");
  log_.write(LogLevel::warning,
             fmt::format("out of file descriptors, at the {} limit; new connections wait",
                         error == EMFILE ? "process's" : "system's"));
}

}  // namespace weir::server
