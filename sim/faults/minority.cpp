#include "sim/faults/minority.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace weir::sim {

void Minority::hold(const Groups& groups) {
  const auto is_held = [this](NodeId member) { return std::ranges::count(held_, member) > 0; };
  const auto keeps_quorum = [&](const std::vector<NodeId>& members) {
    return 2 * std::ranges::count_if(members, is_held) < std::ssize(members);
  };
  for (const NodeId node : stage_.plan.left_down) {
    held_.push_back(node);
    if (std::ranges::all_of(groups, keeps_quorum)) {
      disable(stage_.cluster.server(node));
    } else {
      held_.pop_back();
    }
  }
}

void Minority::disable(Server& server) {
  const Process* process = server.process();
  // One that is down or paused already would be let go by the end of that fault.
  const bool free_to_run = process != nullptr && !process->paused();
  const Breakage how = free_to_run ? stage_.plan.left_as : Breakage::off;
  const std::string text =
      fmt::format("n{} is left {}", server.id(), how == Breakage::off ? "down" : name(how));
  stage_.journal.incident("sim", text);
  if (how == Breakage::off) {
    server.cut_power(50);
    repairs_.emplace_back([&server] { server.release(); });
    return;
  }
  const Duration began = stage_.world.now();
  stage_.journal.note_fault_window(began);
  if (how != Breakage::full) stage_.failovers.isolated.insert(server.id());
  if (how == Breakage::paused) {
    server.keep_paused(true);
    repairs_.emplace_back([&server] { server.keep_paused(false); });
  } else if (how == Breakage::full) {
    Drive& drive = server.host().drive();
    const std::uint64_t ceiling = drive.fill(stage_.plan.tuning.reserve_bytes / 2);
    repairs_.emplace_back([&drive, ceiling] { drive.unfill(ceiling); });
  } else if (how == Breakage::cut_off) {
    for (const Host& other : stage_.world.hosts()) cut(server.host(), other);
  } else {
    for (const Server& other : stage_.cluster.servers()) cut(server.host(), other.host());
  }
  // Clients may go on subscribing at a stranded node, which can then serve only each other.
  repairs_.emplace_back([this, began, how] {
    stage_.journal.note_fault_window(how == Breakage::stranded ? began : stage_.world.now());
  });
}

void Minority::cut(const Host& one, const Host& other) {
  if (&one == &other) return;
  Fabric& fabric = stage_.world.fabric();
  for (const auto& path : {std::pair(one.id(), other.id()), std::pair(other.id(), one.id())}) {
    fabric.cut(path.first, path.second);
    repairs_.emplace_back([&fabric, path] { fabric.heal(path.first, path.second); });
  }
}

void Minority::restore() {
  held_.clear();
  stage_.failovers.isolated.clear();
  for (const Callback& repair : std::exchange(repairs_, {})) repair();
}

}  // namespace weir::sim
