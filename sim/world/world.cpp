#include "sim/world/world.h"

#include <utility>

namespace weir::sim {

Host::Host(Scheduler& scheduler, Fabric& fabric, std::string name, Rng rng)
    : scheduler_(scheduler),
      fabric_(fabric),
      name_(std::move(name)),
      id_(fabric.add_host(name_)),
      rng_(rng),
      drive_(rng.stream("drive")) {}

Process& Host::spawn() {
  fabric_.set_power(id_, true);
  return processes_.emplace_back(scheduler_, fabric_, *this,
                                 rng_.stream("process", processes_.size()));
}

void Host::crash() {
  for (Process& process : processes_) process.kill();
}

PowerLoss Host::cut_power(std::uint32_t keep_percent) {
  fabric_.set_power(id_, false);
  crash();
  return drive_.cut_power(keep_percent);
}

Host& World::add_host(const std::string& name) {
  return hosts_.emplace_back(scheduler_, fabric_, name, rng_.stream("hosts").stream(name));
}

void World::shut_down() {
  for (Host& host : hosts_) host.crash();
  scheduler_.clear();
}

}  // namespace weir::sim
