#include <algorithm>

#include "sim/faults/faults.h"

namespace weir::sim::faults {
namespace {

void suspend(ActiveFault& active, Process* process) {
  if (process == nullptr || process->paused()) return;
  process->pause();
  active.at_end([&active, process, before = process->postponed()] {
    if (process->postponed() > before) active.took_effect();
    process->resume();
  });
}

}  // namespace

void crash(ActiveFault& active) {
  for (Machine* machine : active.machines()) {
    if (machine->process() == nullptr) continue;
    machine->crash();
    active.took_effect();
    active.at_end([machine] { machine->release(); });
  }
}

void power_cut(ActiveFault& active) {
  for (Machine* machine : active.machines()) {
    const bool was_up = machine->process() != nullptr;
    const PowerLoss loss = machine->cut_power(active.fault.keep_percent);
    if (was_up) active.took_effect(FaultKind::power_cut);
    if (loss.sectors_lost > 0) active.took_effect(FaultKind::torn_write);
    if (loss.directory_changes_lost > 0) active.took_effect(FaultKind::lost_rename);
    active.at_end([machine] { machine->release(); });
  }
}

void new_address(ActiveFault& active) {
  // A client must still know the address of a node that is there.
  Cluster& cluster = active.stage.cluster;
  const auto stays_put = [&active](const Server& server) {
    const auto removes = [&server](const FaultPlan& fault) {
      return fault.change == Change::remove && fault.nodes == std::vector{server.id()};
    };
    return server.founder() && !server.moved() &&
           std::ranges::none_of(active.stage.plan.faults, removes);
  };
  for (Server* server : active.servers) {
    const auto others = std::ranges::count_if(cluster.servers(), [&](const Server& other) {
      return &other != server && stays_put(other);
    });
    if (!server->in_service() || 2 * others <= std::ssize(cluster.servers())) continue;
    server->crash();
    server->move();
    active.took_effect();
    active.at_end([server] { server->release(); });
  }
}

void pause(ActiveFault& active) {
  for (const Machine* machine : active.machines()) suspend(active, machine->process());
}

void client_crash(ActiveFault& active) {
  Application& client = *active.client;
  if (client.process() == nullptr) return;
  if (!client.idle()) active.took_effect();
  client.crash();
  active.at_end([&client] { client.restart(); });
}

void client_pause(ActiveFault& active) { suspend(active, active.client->process()); }

void sync_error(ActiveFault& active) {
  for (const Machine* machine : active.machines()) {
    Drive& drive = machine->host().drive();
    drive.fail_next_sync();
    active.at_end([&active, &drive, before = drive.failed_syncs()] {
      drive.fail_next_sync(false);
      if (drive.failed_syncs() > before) active.took_effect();
    });
  }
}

void clock_drift(ActiveFault& active) {
  World& world = active.stage.world;
  std::int64_t& fastest = active.stage.journal.evidence.fastest_drift_ppm;
  fastest = std::max<std::int64_t>(fastest, active.fault.drift_ppm);
  for (Host* host : active.hosts()) {
    HostClock& clock = host->clock();
    clock.set_drift(world.now(), active.fault.drift_ppm);
    active.at_end([&active, &world, &clock, skew = clock.monotonic(world.now()) - world.now()] {
      if (clock.monotonic(world.now()) - world.now() != skew) active.took_effect();
      clock.set_drift(world.now(), 0);
    });
  }
}

// The clock stays where it has jumped to: nothing may depend on wall clocks that agree.
void clock_jump(ActiveFault& active) {
  for (Host* host : active.hosts()) {
    host->clock().jump_wall(active.fault.by);
    if (active.fault.by != Duration{}) active.took_effect();
  }
}

}  // namespace weir::sim::faults
