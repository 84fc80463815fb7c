#include "sim/plan/shrink.h"

#include <rapidcheck.h>

#include <algorithm>
#include <utility>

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

void shrink_states(const Plan& plan, Neighbours& smaller) {
  smaller.remove_from([](auto& p) -> auto& { return p.states; });
  for (std::size_t index = 0; index < plan.states.size(); ++index) {
    const StatePlan& state = plan.states[index];
    if (state.options.partitions > 1) {
      smaller.edit(
          [index](Plan& p) { halve_partitions(p, kStateNamespace, p.states[index].options); });
    }
    if (state.keys > 1) smaller.edit([index](Plan& p) { p.states[index].keys /= 2; });
    for (const auto field : {&StatePlan::upgrade_at, &StatePlan::retire_after}) {
      if (state.*field > 0s) smaller.edit([=](Plan& p) { p.states[index].*field = 0s; });
    }
  }
}

/// Tries the plan with this field at zero. `field` gives it within a plan.
void clear_field(const Plan& plan, Neighbours& smaller, auto field) {
  using Value = std::remove_cvref_t<decltype(field(plan))>;
  if (field(plan) != Value{}) smaller.edit([field](Plan& p) { field(p) = Value{}; });
}

void shrink_streams(const Plan& plan, Neighbours& smaller) {
  smaller.remove_from([](auto& p) -> auto& { return p.streams; });
  for (std::size_t at = 0; at < plan.streams.size(); ++at) {
    clear_field(plan, smaller, [at](auto& p) -> auto& { return p.streams[at].options.retention; });
    clear_field(plan, smaller, [at](auto& p) -> auto& { return p.streams[at].options.max_bytes; });
    if (plan.streams[at].options.partitions < 2) continue;
    smaller.edit([at](Plan& p) {
      halve_partitions(p, p.streams[at].namespace_name, p.streams[at].options);
    });
  }
}

void shrink_queues(const Plan& plan, Neighbours& smaller) {
  smaller.remove_from([](auto& p) -> auto& { return p.queues; });
  for (std::size_t at = 0; at < plan.queues.size(); ++at) {
    clear_field(plan, smaller, [at](auto& p) -> auto& { return p.queues[at].queue->max_messages; });
    clear_field(plan, smaller,
                [at](auto& p) -> auto& { return p.queues[at].queue->max_deliveries; });
  }
}

void shrink_consumers(const Plan& plan, Neighbours& smaller) {
  smaller.remove_from([](auto& p) -> auto& { return p.consumers; });
  for (std::size_t at = 0; at < plan.consumers.size(); ++at) {
    const auto clear = [&](auto field) {
      clear_field(plan, smaller, [=](auto& p) -> auto& { return p.consumers[at].*field; });
    };
    clear(&ConsumerPlan::access);
    clear(&ConsumerPlan::once);
    clear(&ConsumerPlan::publishes);
    clear(&ConsumerPlan::stumble_percent);
    if (plan.consumers[at].threads > 1) smaller.edit([at](Plan& p) { --p.consumers[at].threads; });
  }
}

void shrink_tasks(const Plan& plan, Neighbours& smaller) {
  for (std::size_t client = 0; client < plan.clients.size(); ++client) {
    smaller.remove_from([client](auto& p) -> auto& { return p.clients[client].tasks; });
    for (std::size_t task = 0; task < plan.clients[client].tasks.size(); ++task) {
      const auto in = [=](auto& p) -> auto& { return p.clients[client].tasks[task]; };
      smaller.remove_from([in](auto& p) -> auto& { return in(p).filters; });
      clear_field(plan, smaller, [in](auto& p) -> auto& { return in(p).mischief_percent; });
      clear_field(plan, smaller, [in](auto& p) -> auto& { return in(p).stall; });
      for (const auto field : {&TaskPlan::rounds, &TaskPlan::pipeline}) {
        if (in(plan).*field < 2) continue;
        smaller.edit([=](Plan& p) { in(p).*field /= 2; });
      }
    }
  }
}

/// The largest cuts come first. Every one makes the plan strictly smaller, so the search ends.
rc::Seq<Plan> neighbours(const Plan& plan) {
  Neighbours smaller(plan);
  smaller.remove_from([](auto& p) -> auto& { return p.faults; });
  smaller.remove_from([](auto& p) -> auto& { return p.left_down; });
  if (plan.final_power_cut) smaller.edit([](Plan& p) { p.final_power_cut = false; });
  if (plan.faults_from_boot) smaller.edit([](Plan& p) { p.faults_from_boot = false; });
  if (plan.idle_for > 0s) smaller.edit([](Plan& p) { p.idle_for = p.idle_at = 0s; });
  if (!plan.zones.empty()) smaller.edit([](Plan& p) { p.zones.clear(); });
  for (std::uint32_t node = plan.all_nodes(); node > (plan.nodes > 1 ? 0U : 1U); --node) {
    smaller.edit([node](Plan& p) { remove_node(p, NodeId(node)); });
  }
  for (std::uint32_t number = 1; number <= plan.clients.size(); ++number) {
    smaller.edit([number](Plan& p) { remove_client(p, number); });
  }
  shrink_streams(plan, smaller);
  shrink_queues(plan, smaller);
  shrink_consumers(plan, smaller);
  shrink_states(plan, smaller);
  shrink_tasks(plan, smaller);
  smaller.remove_from([](auto& p) -> auto& { return p.topics; });
  if (plan.duration > 100ms) {
    smaller.edit([](Plan& p) {
      p.duration = std::chrono::floor<std::chrono::milliseconds>(p.duration * 2 / 3);
    });
  }
  return std::move(smaller).sequence();
}

}  // namespace

Plan shrink(const Plan& plan, const std::function<bool(const Plan&)>& still_fails) {
  const auto fails = [&](const Plan& candidate) {
    return validate(candidate).has_value() && still_fails(candidate);
  };
  return rc::shrinkable::findLocalMin(rc::shrinkable::shrinkRecur(plan, &neighbours), fails).first;
}

}  // namespace weir::sim
