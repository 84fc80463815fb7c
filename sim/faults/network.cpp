#include <algorithm>
#include <memory>
#include <utility>

#include "sim/faults/faults.h"

namespace weir::sim::faults {
namespace {

using namespace std::chrono_literals;

using Path = std::pair<HostId, HostId>;

/// Counts the fault if, by its end, it has moved this counter on any of the paths.
void watch(ActiveFault& active, const std::vector<Path>& paths, std::uint64_t Link::* counter) {
  const auto total = [&fabric = active.stage.world.fabric(), paths, counter] {
    std::uint64_t sum = 0;
    for (const auto& [from, to] : paths) sum += fabric.link(from, to).*counter;
    return sum;
  };
  active.at_end([&active, total, before = total()] {
    if (total() > before) active.took_effect();
  });
}

/// Adds `amount` to a condition of the paths into the victims, and perhaps out of them too.
template <class T>
void degrade(ActiveFault& active, bool both_ways, T Link::* condition, T amount,
             std::uint64_t Link::* counter) {
  World& world = active.stage.world;
  std::vector<Path> paths;
  for (const Host* victim : active.hosts()) {
    for (const Host& other : world.hosts()) {
      paths.emplace_back(other.id(), victim->id());
      if (both_ways) paths.emplace_back(victim->id(), other.id());
    }
  }
  watch(active, paths, counter);
  for (const auto& [from, to] : paths) {
    Link& link = world.fabric().link(from, to);
    link.*condition += amount;
    active.at_end([&link, condition, amount] { link.*condition -= amount; });
  }
}

/// The paths that a partition cuts. Each client is on one side, or reaches both.
std::vector<Path> separate(ActiveFault& active) {
  std::vector<Host*> inside = active.hosts();
  std::vector<Host*> outside;
  const auto is_inside = [&](Host& host) { return std::ranges::count(inside, &host) > 0; };
  for (const Server& server : active.stage.cluster.servers()) {
    if (!is_inside(server.host())) outside.push_back(&server.host());
  }
  for (const ProgramHost& program : active.stage.programs) {
    if (!is_inside(program.host())) outside.push_back(&program.host());
  }
  const Shape shape = active.fault.shape;
  if (shape == Shape::bridge && outside.size() > 1) {
    outside.erase(outside.begin() + static_cast<std::ptrdiff_t>(active.rng.below(outside.size())));
  }
  const bool no_node_outside = outside.empty();
  for (const Application* client : active.stage.applications()) {
    if (active.client != nullptr) break;
    const std::uint64_t side = no_node_outside ? 0 : active.rng.below(4);
    if (side == 0) outside.push_back(&client->host());
    if (side == 1) inside.push_back(&client->host());
  }
  std::vector<Path> paths;
  for (const Host* in : inside) {
    for (const Host* out : outside) {
      if (shape != Shape::inbound) paths.emplace_back(in->id(), out->id());
      if (shape != Shape::outbound) paths.emplace_back(out->id(), in->id());
    }
  }
  return paths;
}

struct Cut {
  Fabric& fabric;
  std::vector<Path> paths;
  bool in_force = false;

  void toggle() {
    in_force = !in_force;
    for (const auto& [from, to] : paths) in_force ? fabric.cut(from, to) : fabric.heal(from, to);
  }
};

void flap(ActiveFault& active, const std::shared_ptr<Cut>& cut) {
  const Duration period =
      active.rng.between(10ms, 2 * active.stage.plan.tuning.election_timeout + 10ms);
  active.stage.world.poll_after(period, [&active, cut] {
    if (active.ended()) return;
    cut->toggle();
    active.stage.journal.note("fault",
                              cut->in_force ? "the partition is back" : "the partition lifts");
    flap(active, cut);
  });
}

/// Calls `damage` on one of the victims' connections, or on about half, or on all.
void hit_connections(ActiveFault& active, auto&& damage) {
  const std::uint64_t share = 50 * active.rng.below(3);
  for (const Host* victim : active.hosts()) {
    const std::vector<Endpoint*> ends = active.stage.world.fabric().connections(victim->id());
    if (ends.empty()) continue;
    const Endpoint* certain = active.rng.pick(ends);
    for (Endpoint* end : ends) {
      if (end == certain || active.rng.percent(share)) damage(*end);
    }
    active.took_effect();
  }
}

}  // namespace

void partition(ActiveFault& active) {
  const auto cut = std::make_shared<Cut>(Cut{active.stage.world.fabric(), separate(active)});
  watch(active, cut->paths, &Link::stalled);
  cut->toggle();
  active.at_end([cut] {
    if (cut->in_force) cut->toggle();
  });
  if (active.fault.shape == Shape::flapping) flap(active, cut);
}

void delay(ActiveFault& active) {
  degrade(active, active.rng.percent(60), &Link::extra_delay, active.fault.by, &Link::delayed);
}

void fragment(ActiveFault& active) {
  degrade(active, true, &Link::fragmenting, 1, &Link::fragmented);
}

void slow_reader(ActiveFault& active) {
  degrade(active, false, &Link::slow_readers, 1, &Link::read_slowly);
}

void reset(ActiveFault& active) {
  hit_connections(active, [](Endpoint& end) {
    end.reset();
    end.peer().reset();
  });
}

// The victim never learns that the connection is gone. Its peer may.
void half_open(ActiveFault& active) {
  hit_connections(active, [&](Endpoint& end) {
    end.deafen();
    active.rng.percent(50) ? end.peer().reset() : end.peer().deafen();
  });
}

// The victim loses what was being sent to it, and so answers what follows with complaints. Those
// are held up in its old connections, which it gives up, and arrive after what it sends on new
// ones.
void straggler(ActiveFault& active) {
  World& world = active.stage.world;
  const Duration lasts = active.fault.lasts;
  for (const Host* victim : active.hosts()) {
    const std::vector<Endpoint*> ends = world.fabric().connections(victim->id());
    if (!ends.empty()) active.took_effect();
    for (Endpoint* end : ends) {
      if (end->dialled()) {
        end->peer().hold_until(world.now() + lasts);
        world.after(active.rng.between(lasts / 4, lasts * 2 / 3), [end] { end->reset(); });
      } else {
        end->reset();
        end->peer().reset();
      }
    }
  }
}

}  // namespace weir::sim::faults
