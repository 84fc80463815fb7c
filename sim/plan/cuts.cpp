#include "sim/plan/cuts.h"

#include <rapidcheck.h>

#include <algorithm>
#include <set>
#include <utility>

#include "sim/plan/lulls.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

/// Builds the sequence of a plan's smaller neighbours. Each is made only when its turn comes.
class Neighbours {
 public:
  explicit Neighbours(const Plan& plan) : plan_(std::make_shared<const Plan>(plan)) {}

  void edit(std::function<void(Plan&)> change) { edit_each(rc::seq::just(std::move(change))); }

  /// `list` gives a vector within a plan.
  void remove_from(auto list) {
    using Items = std::remove_cvref_t<decltype(list(*plan_))>;
    edit_each(rc::seq::map(rc::shrink::removeChunks(list(*plan_)), [list](const Items& rest) {
      return Step([list, rest](Plan& plan) { list(plan) = rest; });
    }));
  }

  rc::Seq<Plan> sequence() && {
    return rc::seq::map(rc::seq::join(rc::seq::fromContainer(std::move(edits_))),
                        [original = plan_](const Step& change) {
                          Plan plan = *original;
                          change(plan);
                          return plan;
                        });
  }

 private:
  using Step = std::function<void(Plan&)>;

  void edit_each(rc::Seq<Step> changes) { edits_.push_back(std::move(changes)); }

  std::shared_ptr<const Plan> plan_;
  std::vector<rc::Seq<Step>> edits_;
};

void remove_node(Plan& plan, NodeId gone) {
  const auto renumber = [gone](std::vector<NodeId>& nodes) {
    std::erase(nodes, gone);
    for (NodeId& node : nodes) {
      if (node > gone) node = node - 1;
    }
  };
  --(gone.value > plan.nodes ? plan.spares : plan.nodes);
  if (gone.value <= plan.zones.size()) {
    plan.zones.erase(plan.zones.begin() + static_cast<std::ptrdiff_t>(gone.value - 1));
  }
  std::erase_if(plan.faults, [gone](const FaultPlan& fault) {
    return fault.kind == FaultKind::membership && fault.nodes.front() == gone;
  });
  renumber(plan.left_down);
  renumber(plan.backup_nodes);
  for (FaultPlan& fault : plan.faults) renumber(fault.nodes);
  const auto fit = [&plan](auto& list) {
    for (auto& each : list) each.options.replicas = std::min(each.options.replicas, plan.nodes);
  };
  fit(plan.streams);
  fit(plan.queues);
  fit(plan.states);
}

void remove_client(Plan& plan, std::uint32_t number) {
  plan.clients.erase(plan.clients.begin() + number - 1);
  std::erase_if(plan.faults, [&](const FaultPlan& fault) { return fault.client == number; });
  for (FaultPlan& fault : plan.faults) {
    if (fault.client > number) --fault.client;
  }
}

void halve_partitions(Plan& plan, std::string_view namespace_name, auto& options) {
  options.partitions /= 2;
  for (FaultPlan& fault : plan.faults) {
    if (fault.namespace_name == namespace_name && fault.stream == options.name) {
      fault.partition %= options.partitions;
    }
  }
}

/// Tries the plan with each of these members of a part at its default.
template <class Part, class... Values>
void reset_members(const Plan& plan, Neighbours& smaller, auto part, Values Part::*... members) {
  const auto reset = [&](auto member) {
    if (part(plan).*member == Part().*member) return;
    smaller.edit([=](Plan& p) { part(p).*member = Part().*member; });
  };
  (reset(members), ...);
}

/// Calls `visit` with a function that gives the task within a plan.
void each_task(const Plan& plan, auto visit) {
  for (std::size_t client = 0; client < plan.clients.size(); ++client) {
    for (std::size_t task = 0; task < plan.clients[client].tasks.size(); ++task) {
      visit([=](auto& p) -> auto& { return p.clients[client].tasks[task]; });
    }
  }
}

Duration halved(Duration span) { return std::chrono::floor<std::chrono::milliseconds>(span / 2); }

void cut_clients(const Plan& plan, Neighbours& smaller) {
  for (std::uint32_t number = 1; number <= plan.clients.size(); ++number) {
    smaller.edit([number](Plan& p) { remove_client(p, number); });
  }
}

void cut_faults(const Plan& plan, Neighbours& smaller) {
  smaller.remove_from([](auto& p) -> auto& { return p.faults; });
  smaller.remove_from([](auto& p) -> auto& { return p.left_down; });
  reset_members(plan, smaller, std::identity(), &Plan::final_power_cut, &Plan::backup_at,
                &Plan::backup_nodes);
}

void cut_tasks(const Plan& plan, Neighbours& smaller) {
  for (std::size_t client = 0; client < plan.clients.size(); ++client) {
    smaller.remove_from([client](auto& p) -> auto& { return p.clients[client].tasks; });
  }
}

void cut_features(const Plan& /*plan*/, Neighbours& smaller) {
  smaller.remove_from([](auto& p) -> auto& { return p.consumers; });
  smaller.remove_from([](auto& p) -> auto& { return p.states; });
  smaller.remove_from([](auto& p) -> auto& { return p.queues; });
  smaller.remove_from([](auto& p) -> auto& { return p.streams; });
}

void cut_nodes(const Plan& plan, Neighbours& smaller) {
  for (std::uint32_t node = plan.all_nodes(); node > (plan.nodes > 1 ? 0U : 1U); --node) {
    smaller.edit([node](Plan& p) { remove_node(p, NodeId(node)); });
  }
}

void cut_waiting(const Plan& plan, Neighbours& smaller) {
  for (std::size_t at = 0; at < plan.lulls.size(); ++at) {
    for (const Duration cut : {plan.lulls[at].lasts, halved(plan.lulls[at].lasts)}) {
      if (cut >= 1s) smaller.edit([=](Plan& p) { shorten_lull(p, at, cut); });
    }
  }
  reset_members(plan, smaller, std::identity(), &Plan::faults_from_boot, &Plan::upgrade_at);
  smaller.remove_from([](auto& p) -> auto& { return p.forks; });
  for (std::size_t at = 0; at < plan.faults.size(); ++at) {
    // An aimed fault that lets nothing pass needs no rounds but the one that it hits.
    if (plan.faults[at].aim == Aim::none) continue;
    const auto fault = [at](auto& p) -> auto& { return p.faults[at]; };
    reset_members(plan, smaller, fault, &FaultPlan::at, &FaultPlan::skip);
  }
}

/// The rounds that are kept may be the first, the last, spread out, or those around a fault.
void cut_rounds(const Plan& plan, Neighbours& smaller) {
  each_task(plan, [&](auto in) {
    const TaskPlan& task = in(plan);
    const auto keep = [&](std::uint32_t rounds, Duration start, Duration rest) {
      smaller.edit([=](Plan& p) {
        in(p).rounds = rounds;
        in(p).start = std::max<Duration>(start, 0s);
        in(p).rest = rest;
      });
    };
    for (const std::uint32_t rounds :
         std::set{1U, task.rounds / 4, task.rounds / 2, task.rounds - (task.rounds + 3) / 4}) {
      if (rounds == 0 || rounds >= task.rounds) continue;
      keep(rounds, task.start, task.rest);
      keep(rounds, task.start + halved(task.rest * (task.rounds - rounds)), task.rest);
      keep(rounds, task.start, halved(2 * task.rest * task.rounds / rounds));
      if (rounds > 4 || plan.faults.size() > 4) continue;
      for (const FaultPlan& fault : plan.faults) {
        keep(rounds, fault.at - halved(task.rest * rounds), task.rest);
        keep(rounds, fault.at + halved(fault.lasts), task.rest);
      }
    }
  });
}

void cut_time(const Plan& plan, Neighbours& smaller) {
  if (plan.duration <= 100ms || !plan.lulls.empty()) return;
  smaller.edit([](Plan& p) { p.duration = halved(p.duration * 4 / 3); });
  smaller.edit([](Plan& p) {
    p.duration = halved(p.duration);
    for (FaultPlan& fault : p.faults) fault.at = halved(fault.at);
    each_task(p, [&p](auto in) {
      in(p).start = halved(in(p).start);
      in(p).rest = halved(in(p).rest);
    });
  });
}

void cut_destinations(const Plan& plan, Neighbours& smaller) {
  smaller.remove_from([](auto& p) -> auto& { return p.topics; });
  for (std::size_t at = 0; at < plan.streams.size(); ++at) {
    const auto options = [at](auto& p) -> auto& { return p.streams[at].options; };
    reset_members(plan, smaller, options, &StreamOptions::retention, &StreamOptions::max_bytes,
                  &StreamOptions::receipt_capacity, &StreamOptions::receipt_window,
                  &StreamOptions::segment_bytes);
    if (options(plan).partitions < 2) continue;
    smaller.edit([=](Plan& p) { halve_partitions(p, p.streams[at].namespace_name, options(p)); });
  }
  for (std::size_t at = 0; at < plan.queues.size(); ++at) {
    const auto rules = [at](auto& p) -> auto& { return *p.queues[at].queue; };
    reset_members(plan, smaller, rules, &QueueRules::max_messages, &QueueRules::max_deliveries);
  }
  for (std::size_t at = 0; at < plan.states.size(); ++at) {
    const auto state = [at](auto& p) -> auto& { return p.states[at]; };
    reset_members(plan, smaller, state, &StatePlan::upgrade_at, &StatePlan::retire_after);
    reset_members(
        plan, smaller, [state](auto& p) -> auto& { return state(p).options; },
        &StateOptions::receipt_capacity, &StateOptions::receipt_window);
    if (state(plan).keys > 1) smaller.edit([state](Plan& p) { state(p).keys /= 2; });
    if (state(plan).options.partitions < 2) continue;
    smaller.edit([state](Plan& p) { halve_partitions(p, kStateNamespace, state(p).options); });
  }
}

void cut_work(const Plan& plan, Neighbours& smaller) {
  for (std::size_t at = 0; at < plan.consumers.size(); ++at) {
    reset_members(
        plan, smaller, [at](auto& p) -> auto& { return p.consumers[at]; }, &ConsumerPlan::access,
        &ConsumerPlan::once, &ConsumerPlan::publishes, &ConsumerPlan::stumble_percent,
        &ConsumerPlan::threads, &ConsumerPlan::effort);
  }
  each_task(plan, [&](auto in) {
    smaller.remove_from([in](auto& p) -> auto& { return in(p).filters; });
    reset_members(plan, smaller, in, &TaskPlan::mischief_percent, &TaskPlan::stall,
                  &TaskPlan::max_payload_bytes, &TaskPlan::key_percent, &TaskPlan::id_percent,
                  &TaskPlan::conflict_percent, &TaskPlan::repeat_percent,
                  &TaskPlan::min_payload_bytes, &TaskPlan::keys, &TaskPlan::list_percent,
                  &TaskPlan::retain_percent, &TaskPlan::expiry_percent, &TaskPlan::absentees,
                  &TaskPlan::dies);
    if (in(plan).absentees > 1) smaller.edit([in](Plan& p) { --in(p).absentees; });
    if (in(plan).pipeline > 1) smaller.edit([in](Plan& p) { in(p).pipeline /= 2; });
  });
  for (std::size_t at = 0; at < plan.faults.size(); ++at) {
    const auto fault = [at](auto& p) -> auto& { return p.faults[at]; };
    smaller.remove_from([fault](auto& p) -> auto& { return fault(p).nodes; });
    smaller.remove_from([fault](auto& p) -> auto& { return fault(p).instances; });
    reset_members(plan, smaller, fault, &FaultPlan::lag, &FaultPlan::keep_percent,
                  &FaultPlan::shape, &FaultPlan::hits_controller);
  }
}

/// A setting that is still unusual afterwards is one that the failure needs.
void cut_settings(const Plan& plan, Neighbours& smaller) {
  using node::Tuning;
  reset_members(plan, smaller, std::identity(), &Plan::zones, &Plan::left_as, &Plan::secured,
                &Plan::mixed_tables, &Plan::retunes, &Plan::processor);
  reset_members(
      plan, smaller, [](auto& p) -> auto& { return p.tuning; }, &Tuning::tick,
      &Tuning::election_timeout, &Tuning::link_timeout, &Tuning::client_timeout,
      &Tuning::catalog_timeout, &Tuning::freeze_timeout, &Tuning::log_file_bytes,
      &Tuning::log_files, &Tuning::trailing_log_bytes, &Tuning::max_unapplied_bytes,
      &Tuning::transfer_chunk_bytes, &Tuning::table, &Tuning::table_cache_bytes,
      &Tuning::unflushed_bytes, &Tuning::caps);
  for (const auto& field : kCapFields) {
    reset_members(plan, smaller, [](auto& p) -> auto& { return p.tuning.caps; }, field.second);
  }
  reset_members(
      plan, smaller, [](auto& p) -> auto& { return p.tuning.table; }, &table::Sizes::senders,
      &table::Sizes::memtable_bytes, &table::Sizes::file_bytes, &table::Sizes::block_bytes,
      &table::Sizes::receipt_bytes, &table::Sizes::effect_bytes, &table::Sizes::queue_rows,
      &table::Sizes::lease_bytes, &table::Sizes::trackers, &table::Sizes::group_bytes);
  reset_members(
      plan, smaller, [](auto& p) -> auto& { return p.network; }, &NetworkSpeed::window_bytes);
  reset_members(plan, smaller, [](auto& p) -> auto& { return p.disk; }, &DiskSpeed::stall_percent);
  reset_members(plan, smaller, [](auto& p) -> auto& { return p.mqtt; }, &MqttPlan::max_in_flight);
  for (std::size_t at = 0; at < plan.clients.size(); ++at) {
    reset_members(
        plan, smaller, [at](auto& p) -> auto& { return p.clients[at].options; },
        &ClientOptions::timeout, &ClientOptions::max_batch_bytes,
        &ClientOptions::max_batches_in_flight, &ClientOptions::max_buffered_bytes);
  }
}

template <void (*add)(const Plan&, Neighbours&)>
rc::Seq<Plan> neighbours_by(const Plan& plan) {
  Neighbours smaller(plan);
  add(plan, smaller);
  return std::move(smaller).sequence();
}

constexpr std::array kCuts{
    Cuts{neighbours_by<cut_clients>, true}, Cuts{neighbours_by<cut_faults>, true},
    Cuts{neighbours_by<cut_features>},      Cuts{neighbours_by<cut_tasks>, true},
    Cuts{neighbours_by<cut_waiting>, true}, Cuts{neighbours_by<cut_rounds>, true},
    Cuts{neighbours_by<cut_nodes>},         Cuts{neighbours_by<cut_destinations>},
    Cuts{neighbours_by<cut_time>},          Cuts{neighbours_by<cut_work>},
    Cuts{neighbours_by<cut_settings>},
};

}  // namespace

std::span<const Cuts> kinds_of_cuts() { return kCuts; }

}  // namespace weir::sim
