#include <algorithm>
#include <memory>
#include <utility>

#include "sim/faults/faults.h"

namespace weir::sim::faults {
namespace {

using namespace std::chrono_literals;

using Path = std::pair<HostId, HostId>;

/// Counts the fault if, by its end, it has moved this counter on any of the paths.
void watch(Strike& strike, const std::vector<Path>& paths, std::uint64_t Link::* counter) {
  const auto total = [&fabric = strike.stage.world.fabric(), paths, counter] {
    std::uint64_t sum = 0;
    for (const auto& [from, to] : paths) sum += fabric.link(from, to).*counter;
    return sum;
  };
  strike.at_end([&strike, total, before = total()] {
    if (total() > before) strike.took_effect();
  });
}

/// Adds `amount` to a condition of the paths into the victims, and perhaps out of them too.
template <class T>
void degrade(Strike& strike, bool both_ways, T Link::* condition, T amount,
             std::uint64_t Link::* counter) {
  World& world = strike.stage.world;
  std::vector<Path> paths;
  for (const Host* victim : strike.hosts()) {
    for (const Host& other : world.hosts()) {
      paths.emplace_back(other.id(), victim->id());
      if (both_ways) paths.emplace_back(victim->id(), other.id());
    }
  }
  watch(strike, paths, counter);
  for (const auto& [from, to] : paths) {
    Link& link = world.fabric().link(from, to);
    link.*condition += amount;
    strike.at_end([&link, condition, amount] { link.*condition -= amount; });
  }
}

/// The paths that a partition cuts. Each client is on one side, or reaches both.
std::vector<Path> separate(Strike& strike) {
  std::vector<Host*> inside = strike.hosts();
  std::vector<Host*> outside;
  const auto is_inside = [&](Host& host) { return std::ranges::count(inside, &host) > 0; };
  for (const Server& server : strike.stage.cluster.servers()) {
    if (!is_inside(server.host())) outside.push_back(&server.host());
  }
  const Shape shape = strike.fault.shape;
  if (shape == Shape::bridge && outside.size() > 1) {
    outside.erase(outside.begin() + static_cast<std::ptrdiff_t>(strike.rng.below(outside.size())));
  }
  const bool no_node_outside = outside.empty();
  for (const Application* client : strike.stage.applications()) {
    if (strike.fault.client != 0) break;
    const std::uint64_t side = no_node_outside ? 0 : strike.rng.below(4);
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

void flap(Strike& strike, const std::shared_ptr<Cut>& cut) {
  const Duration period =
      strike.rng.between(10ms, 2 * strike.stage.plan.tuning.election_timeout + 10ms);
  strike.stage.world.after(period, [&strike, cut] {
    if (strike.ended()) return;
    cut->toggle();
    strike.stage.journal.note("fault",
                              cut->in_force ? "the partition is back" : "the partition lifts");
    flap(strike, cut);
  });
}

/// Calls `damage` on one of the victims' connections, or on about half, or on all.
void hit_connections(Strike& strike, auto&& damage) {
  const std::uint64_t share = 50 * strike.rng.below(3);
  for (const Host* victim : strike.hosts()) {
    const std::vector<Endpoint*> ends = strike.stage.world.fabric().connections(victim->id());
    if (ends.empty()) continue;
    const Endpoint* certain = strike.rng.pick(ends);
    for (Endpoint* end : ends) {
      if (end == certain || strike.rng.percent(share)) damage(*end);
    }
    strike.took_effect();
  }
}

}  // namespace

void partition(Strike& strike) {
  const auto cut = std::make_shared<Cut>(Cut{strike.stage.world.fabric(), separate(strike)});
  watch(strike, cut->paths, &Link::stalled);
  cut->toggle();
  strike.at_end([cut] {
    if (cut->in_force) cut->toggle();
  });
  if (strike.fault.shape == Shape::flapping) flap(strike, cut);
}

void delay(Strike& strike) {
  degrade(strike, strike.rng.percent(60), &Link::extra_delay, strike.fault.by, &Link::delayed);
}

void fragment(Strike& strike) { degrade(strike, true, &Link::fragmenting, 1, &Link::fragmented); }

void slow_reader(Strike& strike) {
  degrade(strike, false, &Link::slow_readers, 1, &Link::read_slowly);
}

void reset(Strike& strike) {
  hit_connections(strike, [](Endpoint& end) {
    end.reset();
    end.peer().reset();
  });
}

// The victim never learns that the connection is gone. Its peer may.
void half_open(Strike& strike) {
  hit_connections(strike, [&](Endpoint& end) {
    end.deafen();
    strike.rng.percent(50) ? end.peer().reset() : end.peer().deafen();
  });
}

// The victim loses what was being sent to it, and so answers what follows with complaints. Those
// are held up in its old connections, which it gives up, and arrive after what it sends on new
// ones.
void straggler(Strike& strike) {
  World& world = strike.stage.world;
  const Duration lasts = strike.fault.lasts;
  for (const Host* victim : strike.hosts()) {
    const std::vector<Endpoint*> ends = world.fabric().connections(victim->id());
    if (!ends.empty()) strike.took_effect();
    for (Endpoint* end : ends) {
      if (end->dialled()) {
        end->peer().hold_until(world.now() + lasts);
        world.after(strike.rng.between(lasts / 4, lasts * 2 / 3), [end] { end->reset(); });
      } else {
        end->reset();
        end->peer().reset();
      }
    }
  }
}

}  // namespace weir::sim::faults
