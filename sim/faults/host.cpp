#include <algorithm>

#include "sim/faults/faults.h"

namespace weir::sim::faults {
namespace {

void suspend(Strike& strike, Process* process) {
  if (process == nullptr || process->paused()) return;
  process->pause();
  strike.at_end([&strike, process, before = process->postponed()] {
    if (process->postponed() > before) strike.took_effect();
    process->resume();
  });
}

}  // namespace

void crash(Strike& strike) {
  for (Server* server : strike.servers) {
    if (server->process() == nullptr) continue;
    server->crash();
    strike.took_effect();
    strike.at_end([server] { server->release(); });
  }
}

void power_cut(Strike& strike) {
  for (Server* server : strike.servers) {
    const bool was_up = server->process() != nullptr;
    const PowerLoss loss = server->cut_power(strike.fault.keep_percent);
    if (was_up) strike.took_effect(FaultKind::power_cut);
    if (loss.sectors_lost > 0) strike.took_effect(FaultKind::torn_write);
    if (loss.directory_changes_lost > 0) strike.took_effect(FaultKind::lost_rename);
    strike.at_end([server] { server->release(); });
  }
}

void new_address(Strike& strike) {
  // A client must still know the address of a node that is there.
  Cluster& cluster = strike.stage.cluster;
  const auto stays_put = [&strike](const Server& server) {
    const auto removes = [&server](const FaultPlan& fault) {
      return fault.change == Change::remove && fault.nodes == std::vector{server.id()};
    };
    return server.founder() && !server.moved() &&
           std::ranges::none_of(strike.stage.plan.faults, removes);
  };
  for (Server* server : strike.servers) {
    const auto others = std::ranges::count_if(cluster.servers(), [&](const Server& other) {
      return &other != server && stays_put(other);
    });
    if (!server->in_service() || 2 * others <= std::ssize(cluster.servers())) continue;
    server->crash();
    server->move();
    strike.took_effect();
    strike.at_end([server] { server->release(); });
  }
}

void pause(Strike& strike) {
  for (const Server* server : strike.servers) suspend(strike, server->process());
}

void client_crash(Strike& strike) {
  Application& client = *strike.client;
  if (client.process() == nullptr) return;
  if (!client.idle()) strike.took_effect();
  client.crash();
  strike.at_end([&client] { client.restart(); });
}

void client_pause(Strike& strike) { suspend(strike, strike.client->process()); }

void sync_error(Strike& strike) {
  for (const Server* server : strike.servers) {
    Drive& drive = server->host().drive();
    drive.fail_next_sync();
    strike.at_end([&strike, &drive, before = drive.failed_syncs()] {
      drive.fail_next_sync(false);
      if (drive.failed_syncs() > before) strike.took_effect();
    });
  }
}

void clock_drift(Strike& strike) {
  World& world = strike.stage.world;
  std::int64_t& fastest = strike.stage.journal.evidence.fastest_drift_ppm;
  fastest = std::max<std::int64_t>(fastest, strike.fault.drift_ppm);
  for (Host* host : strike.hosts()) {
    HostClock& clock = host->clock();
    clock.set_drift(world.now(), strike.fault.drift_ppm);
    strike.at_end([&strike, &world, &clock, skew = clock.monotonic(world.now()) - world.now()] {
      if (clock.monotonic(world.now()) - world.now() != skew) strike.took_effect();
      clock.set_drift(world.now(), 0);
    });
  }
}

// The clock stays where it has jumped to: nothing may depend on wall clocks that agree.
void clock_jump(Strike& strike) {
  for (Host* host : strike.hosts()) {
    host->clock().jump_wall(strike.fault.by);
    if (strike.fault.by != Duration{}) strike.took_effect();
  }
}

}  // namespace weir::sim::faults
