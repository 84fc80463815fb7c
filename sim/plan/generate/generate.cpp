#include <algorithm>
#include <string>

#include "sim/plan/generate/caps.h"
#include "sim/plan/generate/combinations.h"
#include "sim/plan/generate/draw.h"
#include "sim/plan/generate/faults.h"
#include "sim/plan/generate/limits.h"
#include "sim/plan/generate/tables.h"
#include "sim/plan/generate/tracking.h"
#include "sim/plan/generate/vocabulary.h"
#include "sim/plan/load.h"
#include "sim/plan/lulls.h"
#include "sim/plan/scenario.h"
#include "sim/plan/script.h"
#include "sim/world/rng.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

/// Replaces a production default, this often, by one of the given small values.
template <class T>
void often(std::uint32_t percent, T& setting,
           std::initializer_list<std::type_identity_t<T>> small) {
  if (draw::percent(percent)) setting = draw::one_of(small);
}

void draw_hardware(Plan& plan) {
  plan.network.latency = draw::one_of<Duration>({10us, 200us, 200us, 2ms, 10ms});
  often(25, plan.network.window_bytes, {512, 4096});
  plan.disk.access = draw::one_of<Duration>({0us, 50us, 500us});
  plan.disk.sync = draw::one_of<Duration>({0us, 300us, 3ms, 12ms});
  often(30, plan.disk.stall_percent, {1, 4});
  often(50, plan.disk.sector_bytes, {4096});
}

void draw_tuning(node::Tuning& tuning) {
  often(25, tuning.tick, {50ms});
  often(50, tuning.election_timeout, {400ms, 500ms});
  often(50, tuning.link_timeout, {1s, 2s});
  often(30, tuning.client_timeout, {3s, 10s});
  often(30, tuning.catalog_timeout, {3s, 10s});
  often(50, tuning.freeze_timeout, {300ms, 500ms, 1s});
  often(80, tuning.log_file_bytes, {8192, 32768, 131072});
  often(70, tuning.log_files, {1, 2});
  often(70, tuning.trailing_log_bytes, {0, 1024, 8192});
  often(20, tuning.max_unapplied_bytes, {2048, 8192});
  often(60, tuning.transfer_chunk_bytes, {200, 1024, 4096});
}

void draw_nodes(const Family& scenario, Plan& plan) {
  plan.nodes = draw::one_of(scenario.nodes);
  plan.spares = std::min(draw::within(scenario.spares), Plan::kMaxNodes - plan.nodes);
  if (!draw::percent(scenario.zones_percent)) return;
  const std::uint32_t zones = draw::within({2, 4});
  while (plan.zones.size() < plan.all_nodes()) {
    plan.zones.push_back("zone" + std::to_string(draw::below(zones)));
  }
}

/// What the options of streams and of states have in common.
void draw_partitions(const Family& scenario, const Plan& plan, Range partitions, auto& options) {
  options.partitions = draw::within(partitions);
  if (draw::percent(scenario.odd_replicas_percent)) {
    options.replicas = draw::within({1, std::min(plan.nodes, Plan::kMaxReplicas)});
  }
  draw_receipts(options.receipt_window, options.receipt_capacity);
}

StatePlan draw_state(const Family& scenario, const StateSpec& spec, const Plan& plan) {
  StatePlan state{{.name = spec.name, .program = draw::one_of(spec.programs)}};
  draw_partitions(scenario, plan, spec.partitions, state.options);
  state.keys = draw::one_of({1U, 2U, 4U, 6U});
  if (draw::percent(spec.upgrade_percent)) {
    state.upgrade_at = draw::between(1ms, plan.duration * 3 / 4);
    if (draw::percent(50)) state.retire_after = draw::between(1ms, plan.duration / 3);
  }
  return state;
}

/// Draws into `list`, which is the plan's streams or its queues.
void draw_destinations(const Family& scenario, const std::vector<DestinationSpec>& specs,
                       const Plan& plan, auto& list) {
  for (const DestinationSpec& spec : specs) {
    if (!draw::percent(spec.percent)) continue;
    DestinationPlan& drawn = list.emplace_back();
    drawn.namespace_name = spec.namespace_name;
    drawn.options = {.name = spec.name, .bindings = spec.bindings};
    draw_partitions(scenario, plan, spec.partitions, drawn.options);
    often(70, drawn.options.segment_bytes, {256, 1024, 8192});
    if (draw::percent(spec.late_percent)) {
      drawn.create_at = draw::between(1ms, plan.duration * 2 / 3);
    }
    const bool limited = draw::percent(spec.limited_percent);
    if (drawn.queue) {
      drawn.queue = draw_queue_rules(limited, draw::percent(spec.dead_letter_percent));
    } else if (limited) {
      draw_retention(drawn.options.retention, drawn.options.max_bytes);
    }
  }
}

ClientPlan draw_client(const std::string& namespace_name) {
  ClientPlan client{.options = {.namespace_name = namespace_name}};
  often(45, client.options.timeout, {500ms, 1500ms, 4s});
  often(50, client.options.max_batch_bytes, {1, 200, 2048});
  often(50, client.options.max_batches_in_flight, {1, 2, 64});
  often(15, client.options.max_buffered_bytes, {2048, 8192});
  client.rotation = draw::within({0, Plan::kMaxNodes});
  return client;
}

void draw_subscriber(const Family& scenario, Duration busy, TaskPlan& task) {
  task.filters = draw_filters(scenario);
  task.share = draw::one_of<std::string>({"", "", "", "pool", "pool", "crew"});
  task.mischief_percent = draw::one_of({0U, 0U, 3U, 10U});
  if (draw::percent(20)) task.stall = draw::between(busy / 4, busy);
}

void draw_device(Duration busy, TaskPlan& task) {
  task.pipeline = draw::one_of({1U, 3U, 8U, 16U});
  task.max_payload_bytes = draw::one_of({0U, 30U, 30U, 600U});
  task.mischief_percent = draw::one_of({0U, 10U, 25U, 50U});
  task.qos = draw::one_of({0U, 1U, 1U, 2U, 2U, 2U});
  task.retain_percent = draw::one_of({0U, 15U, 40U});
  task.expiry_percent = draw::one_of({0U, 20U, 50U});
  task.absentees = draw::one_of({0U, 1U, 1U, 3U});
  task.dies = draw::percent(15);
  if (draw::percent(20)) task.stall = draw::between(busy / 4, busy);
  // The group and the queue have topics of their own, so that a message's topic says how it came.
  for (const std::string& filter :
       std::vector<std::string>{"mqtt/data/#", "mqtt/+/a", "mqtt/will/+", "$share/crew/mqtt/shared",
                                std::string("$queue/") + kDeviceQueue}) {
    if (draw::percent(task.dies && filter.starts_with("$share/") ? 90 : 45))
      task.filters.push_back(filter);
  }
}

TaskPlan draw_task(const Family& scenario, Workload workload, std::uint32_t operations,
                   Duration busy) {
  TaskPlan task{.workload = workload, .salt = draw::within({1, 9999})};
  if (workload == Workload::produce) {
    task.pipeline = draw::one_of({1U, 4U, 8U, 16U});
    task.max_payload_bytes = draw::one_of({0U, 30U, 200U, 900U});
    task.key_percent = draw::one_of({0U, 50U, 100U});
    task.id_percent = draw::one_of({0U, 30U, 60U, 100U});
  } else if (workload == Workload::execute) {
    task.pipeline = draw::one_of({1U, 2U, 4U, 8U});
    task.id_percent = draw::one_of({0U, 30U, 60U, 100U});
  } else if (workload == Workload::repeat || workload == Workload::execute_again) {
    task.pipeline = draw::one_of({1U, 4U});
    task.conflict_percent = draw::one_of({0U, 10U, 30U});
  } else if (workload == Workload::work) {
    task.pipeline = draw::one_of({1U, 2U, 4U, 10U});
    task.mischief_percent = draw::one_of({0U, 10U, 30U, 50U});
  } else if (workload == Workload::inspect) {
    task.mischief_percent = draw::one_of({0U, 0U, 10U});
  } else if (workload == Workload::subscribe) {
    draw_subscriber(scenario, busy, task);
  } else if (workload == Workload::device) {
    draw_device(busy, task);
  } else if (workload == Workload::kafka_produce) {
    task.pipeline = draw::one_of({1U, 3U, 5U});
    task.max_payload_bytes = draw::one_of({0U, 30U, 300U});
    task.id_percent = 85;
    task.mischief_percent = draw::one_of({0U, 10U, 25U, 50U});
  } else if (workload == Workload::kafka_consume || workload == Workload::http) {
    task.mischief_percent = draw::one_of({0U, 10U, 30U, 60U});
  } else if (workload >= Workload::track && workload < Workload::own_client) {
    draw_tracking_task(busy, task);
  }
  task.rounds = std::max(1U, 2 * operations / (task.pipeline + 1));
  task.rest = std::chrono::ceil<std::chrono::milliseconds>(2 * busy / task.rounds);
  // So that the others still publish when it has gone.
  if (task.dies) task.rounds = (task.rounds + 1) / 2;
  return task;
}

void draw_clients(const Family& scenario, Plan& plan) {
  const std::vector<const DestinationPlan*> destinations = plan.destinations();
  const std::string home =
      destinations.empty() ? kStateNamespace : destinations.front()->namespace_name;
  for (auto left = draw::within(scenario.clients); left > 0; --left)
    plan.clients.push_back(draw_client(home));
  const Duration busy = plan.busy();
  const std::size_t shared = plan.clients.size();
  for (const WorkloadSpec& spec : scenario.workloads) {
    const std::uint32_t tasks = draw::within(spec.tasks);
    const std::uint32_t operations = draw::within(spec.operations);
    for (std::uint32_t task = 0; task < tasks; ++task) {
      ClientPlan& client = spec.apart_percent > 0 && draw::percent(spec.apart_percent)
                               ? plan.clients.emplace_back(draw_client(home))
                               : plan.clients[draw::below(shared)];
      const std::uint32_t share = operations / tasks / spec.depth;
      client.tasks.emplace_back(draw_task(scenario, spec.workload, share, busy)).pipeline *=
          spec.depth;
    }
  }
  // Each further namespace gets one client with a little of everything.
  for (const DestinationPlan* destination : destinations) {
    const bool served = std::ranges::any_of(plan.clients, [&](const ClientPlan& client) {
      return client.options.namespace_name == destination->namespace_name;
    });
    if (served) continue;
    ClientPlan& client = plan.clients.emplace_back(draw_client(destination->namespace_name));
    for (const WorkloadSpec& spec : scenario.workloads) {
      if (spec.workload >= Workload::track) continue;
      client.tasks.push_back(draw_task(scenario, spec.workload, spec.operations.lowest / 6, busy));
    }
  }
}

void draw_deployment(const Family& scenario, Plan& plan) {
  const Deployed& parts = scenario.deployed;
  const auto add = [&](Workload workload, const std::string& name, std::uint32_t rounds) {
    TaskPlan task = draw_task(scenario, workload, rounds, plan.busy());
    task.name = name;
    plan.clients.emplace_back(draw_client(kStateNamespace)).tasks = {std::move(task)};
  };
  const auto add_each = [&](Workload workload, const std::string& name, Range count, Range rounds) {
    for (auto left = draw::within(count); left > 0; --left)
      add(workload, name, draw::within(rounds));
  };
  const auto share = [&](Workload workload, const auto& part) {
    std::uint32_t rounds = draw::within(part.rounds);
    for (auto left = draw::within({1, std::min(rounds, 3U)}); left > 0; --left) {
      add(workload, part.name, rounds / left);
      rounds -= rounds / left;
    }
  };
  for (const auto& each : parts.applications)
    add_each(Workload::instance, each.name, each.instances, {2, 4});
  for (const auto& each : parts.workers)
    add_each(Workload::own_worker, each.name, each.instances, {1, 1});
  for (const auto& each : parts.fleets)
    add_each(Workload::own_device, each.name, each.options.devices, each.options.rounds);
  for (const auto& each : parts.workloads) share(Workload::custom, each);
  for (const auto& each : parts.clients) share(Workload::own_client, each);
  for (const auto& each : parts.processes) plan.processes.push_back({each.name, each.count});
  if (!parts.upgrade.empty()) plan.upgrade_at = draw::between(1ms, plan.duration / 2);
}

void draw_backup(Plan& plan) {
  // Mostly early, so that the clients still work while it runs.
  plan.backup_at = draw::between(1ms, plan.duration / draw::one_of({1, 3, 3}));
  // Nothing is promised of a restore from damaged directories.
  if (plan.damages_files() || !draw::percent(25)) return;
  for (NodeId node(1); node.value <= plan.all_nodes(); ++node) {
    if (draw::percent(65)) plan.backup_nodes.push_back(node);
  }
}

/// Spreads the messages over all partitions, and adds a client with a few that are at the limit.
void draw_largeness(Plan& plan) {
  for (ClientPlan& client : plan.clients) {
    for (TaskPlan& task : client.tasks) task.keys = 1000;
  }
  if (draw::percent(60)) {
    plan.tuning = {};
    plan.mixed_tables = false;
    for (DestinationPlan& stream : plan.streams) {
      stream.options.segment_bytes = StreamOptions().segment_bytes;
    }
  }
  // Such a message must cross a link well within an election timeout, and be copied in time.
  plan.network.window_bytes = std::size_t{1} << 20U;
  plan.network.latency = std::min<Duration>(plan.network.latency, 2ms);
  plan.tuning.transfer_chunk_bytes = node::Tuning().transfer_chunk_bytes;
  often(75, plan.limits.max_message_bytes, {std::size_t{64} << 10U, std::size_t{1} << 20U});
  const auto limit = static_cast<std::uint32_t>(plan.limits.max_message_bytes);
  const std::uint32_t rounds = limit > 1U << 20U ? 1 : 4;
  plan.clients.emplace_back().tasks = {{.salt = draw::within({1, 9999}),
                                        .rounds = rounds,
                                        .rest = plan.duration / 1ms / rounds * 1ms,
                                        .max_payload_bytes = limit,
                                        .min_payload_bytes = draw::one_of({limit / 2, limit})}};
}

void draw_processor(const Family& scenario, Plan& plan) {
  constexpr std::uint64_t kRealistic = 1'000'000'000;
  // Nothing tells how much an application's own workload asks of a node.
  if (plan.deploys() || !draw::percent(60)) return;
  std::uint64_t slowest = slowest_processor(plan);
  // Each client fetches the map of hundreds of partitions.
  if (scenario.large) slowest = std::max(slowest, kRealistic / 32);
  plan.processor.bytes_per_second =
      std::min(draw::one_of({slowest, slowest, 4 * slowest, kRealistic}), kRealistic);
  plan.processor.per_turn = draw::one_of<Duration>({1us, 5us, scenario.large ? 5us : 30us});
}

Plan draw_plan(Family scenario, std::uint64_t seed) {
  // By the seed's number, so that a reader can tell which seeds have the scenario's own names.
  if (scenario.recipe && seed % 5 >= 3) draw_vocabulary(scenario);
  Plan plan{.scenario = scenario.name,
            .seed = seed,
            .deploy = scenario.deploy,
            .topics = scenario.topics};
  draw_hardware(plan);
  if (!scenario.deployed.needs_broker()) {
    plan.nodes = 0;
    plan.duration = draw::between(2s, 7s);
    draw_deployment(scenario, plan);
    generate_faults(scenario, plan);
    return plan;
  }
  draw_nodes(scenario, plan);
  const bool lasts = scenario.lasts > 0s;
  if (!lasts) draw_tuning(plan.tuning);
  plan.duration = draw::between(2s, 7s);
  draw_destinations(scenario, scenario.queues, plan, plan.queues);
  draw_destinations(scenario, scenario.streams, plan, plan.streams);
  for (const StateSpec& spec : scenario.states) {
    if (draw::percent(spec.percent)) plan.states.push_back(draw_state(scenario, spec, plan));
  }
  if (!lasts && draw::percent(12)) {
    const Duration at = draw::between(0s, plan.duration);
    plan.lulls = {{at, draw::one_of<Duration>({2s, 2s, 6s, 6s, 35s})}};
    plan.duration += plan.lulls.front().lasts;
  }
  draw_consumers(scenario, plan);
  draw_clients(scenario, plan);
  draw_deployment(scenario, plan);
  if (plan.has_logs() && !lasts) draw_tracking_tuning(plan.tuning);
  if (plan.has(Workload::subscribe)) often(60, plan.limits.max_subscription_bytes, {4096, 16384});
  if (plan.has(Workload::device)) {
    often(50, plan.mqtt.timeout, {1s, 3s});
    often(60, plan.mqtt.max_in_flight, {1, 2, 5});
  }
  if (plan.has_kafka()) {
    often(50, plan.kafka.timeout, {1s, 3s});
    often(70, plan.kafka.segment_bytes, {256, 1024, 8192});
    for (ClientPlan& client : plan.clients) {
      for (TaskPlan& task : client.tasks) {
        // Not among the scenario's filters, to which its own streams get bound.
        if (task.workload == Workload::subscribe && task.share.empty() && draw::percent(70))
          task.filters.emplace_back("kafka/#");
      }
    }
  }
  generate_faults(scenario, plan);
  if (plan.damages_files()) plan.tuning.scrub_interval = draw::one_of<Duration>({200ms, 1s, 3s});
  if (plan.has(FaultKind::disk_full)) often(50, plan.tuning.reserve_bytes, {65536, 262144});
  if (plan.has(FaultKind::clean_stop)) often(30, plan.tuning.stop_timeout, {50ms, 500ms});
  if (plan.has(FaultKind::flood)) plan.limits.max_total_buffered_bytes = std::size_t{2} << 20U;
  if (!plan.left_down.empty()) {
    often(70, plan.left_as,
          {Breakage::paused, Breakage::cut_off, Breakage::stranded, Breakage::full});
  }
  if (scenario.recipe && scenario.spares.highest > 0 && plan.all_nodes() > 3) {
    often(35, plan.tuning.replace_after, {plan.tuning.link_timeout, 5s});
  }
  plan.secured = draw::percent(scenario.secured_percent);
  plan.safety_only = scenario.safety_only;
  if (plan.safety_only) plan.left_down.clear();
  if (draw::percent(scenario.backup_percent)) draw_backup(plan);
  draw_tables(scenario, plan);
  plan.retunes = scenario.recipe && !scenario.large && !lasts && draw::percent(30);
  if (scenario.large) draw_largeness(plan);
  if (scenario.recipe) {
    draw_processor(scenario, plan);
    add_prelude({scenario, plan});
  }
  draw_caps(scenario, plan);
  if (lasts) draw_days(scenario, plan);
  // A node that is down cannot be given the new program, and the upgrade would wait for it.
  if (plan.upgrade_at > 0s) plan.left_down.clear();
  return plan;
}

}  // namespace

Family family_of(const Scenario& scenario) {
  // An application's scenario has no clients but its own.
  const Recipe plain{.clients = {0, 0}, .handoffs = {0, 1}, .aims = tracking_aims()};
  Family family{scenario, scenario.recipe ? *scenario.recipe : plain, outline(scenario.deploy)};
  family.names_faults = !scenario.faults.empty();
  if (!scenario.script.empty() && !family.names_faults) family.fault_count = {0, 0};
  // One that names its faults gets no others.
  if (!scenario.recipe && (!scenario.faults.empty() || family.fault_count.highest == 0))
    family.handoffs = {0, 0};
  if (family.faults.empty()) family.faults = every_fault();
  // These test the broker. An application sees no more of them than of a crash, a reset or a wipe.
  if (!scenario.recipe && scenario.faults.empty()) {
    std::erase_if(family.faults,
                  [](const FaultSpec& fault) { return fault.kind >= FaultKind::clean_stop; });
  }
  if (!family.deployed.services.empty())
    family.aims.insert(family.aims.end(), 4, Aim::outside_call);
  return family;
}

Plan generate(const Scenario& scenario, std::uint64_t seed) {
  const Family family = family_of(scenario);
  Plan plan = run_generator(mix(seed, scenario.name), [&] { return draw_plan(family, seed); });
  for (FaultPlan& fault : plan.faults) fault.optional = true;
  add_script(scenario.script, plan);
  return plan;
}

}  // namespace weir::sim
