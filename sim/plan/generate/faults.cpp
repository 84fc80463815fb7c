#include "sim/plan/generate/faults.h"

#include <algorithm>
#include <utility>

#include "sim/plan/generate/combinations.h"
#include "sim/plan/generate/draw.h"
#include "sim/plan/generate/limits.h"
#include "sim/plan/generate/own_faults.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t kFaultFreePercent = 4;
/// Of the faults of a user's scenario, those that hit its own instances, processes and fakes.
constexpr std::uint32_t kOwnPercent = 80;

class FaultGenerator : private FaultDraws {
 public:
  FaultGenerator(const Family& family, Plan& target) : FaultDraws{family, target} {}

  void generate() {
    if (!plan.has_broker()) return generate_without_broker();
    for (auto left = draw::within(scenario.changes); left > 0; --left) add(FaultKind::membership);
    for (auto left = draw::within(scenario.handoffs); left > 0; --left) add(FaultKind::handoff);
    for (auto left = draw::within(scenario.rebinds); left > 0; --left) add(FaultKind::rebind);
    if (!draw::percent(kFaultFreePercent)) {
      const auto urn = swarm([this](FaultKind kind) { return has_target(kind); });
      const auto own = scenario.recipe ? std::vector<FaultKind>() : own_swarm(*this);
      for (auto left = draw::within(scenario.fault_count); left > 0; --left) {
        if (!own.empty() && draw::percent(kOwnPercent)) {
          add_own_fault(*this, draw::one_of(own));
        } else if (!urn.empty()) {
          add(draw::one_of(urn));
        }
      }
      if (plan.deploys()) add_ambushes(*this);
      // These three would be faults that an application's scenario has not asked for.
      if (!scenario.recipe && !lists(FaultKind::power_cut)) return;
      plan.faults_from_boot = draw::percent(6);
      plan.final_power_cut = draw::percent(35);
      if (plan.all_nodes() >= 3 && draw::percent(35))
        plan.left_down = some_nodes((plan.all_nodes() - 1) / 2);
      add_holdups(*this);
      add_snapshot_race(*this);
      add_founders_loss(*this);
      add_stale_bindings(*this);
    }
  }

 private:
  void generate_without_broker() {
    const std::vector<FaultKind> own = own_swarm(*this);
    if (own.empty() || draw::percent(kFaultFreePercent)) return;
    for (auto left = draw::within(scenario.fault_count); left > 0; --left)
      add_own_fault(*this, draw::one_of(own));
    plan.final_power_cut = lists(FaultKind::power_cut) && draw::percent(35);
  }

  [[nodiscard]] bool has_target(FaultKind kind) const {
    if (kind == FaultKind::rebind) return !plan.destinations().empty();
    if (kind == FaultKind::changed_memory) return !plan.states.empty();
    return !hits_service(kind) || !scenario.deployed.services.empty();
  }

  [[nodiscard]] std::uint32_t some_client() const {
    return draw::within({1, static_cast<std::uint32_t>(plan.clients.size())});
  }

  void maybe_aim(FaultPlan& fault) const {
    if (scenario.aims.empty() || !draw::percent(50)) return;
    const Aim step = draw::one_of(scenario.aims);
    if (!is_handoff_step(step) || !moves.empty()) aim(fault, step);
  }

  void choose_victims(FaultPlan& fault, std::uint32_t all_percent) const {
    if (draw::percent(all_percent)) {
      fault.nodes = some_nodes(plan.all_nodes());
    } else if (draw::percent(fault.aim == Aim::none ? 55 : 25)) {
      fault.nodes = some_nodes(draw::within({1, (plan.all_nodes() + 1) / 2}));
    }
  }

  void add(FaultKind kind) {
    FaultPlan fault = basic(kind);
    switch (kind) {
      case FaultKind::crash:
      case FaultKind::power_cut:
      case FaultKind::torn_write:
      case FaultKind::lost_rename:
        return add_outage(std::move(fault));
      case FaultKind::handoff:
        return add_handoff(std::move(fault));
      case FaultKind::handoff_abort:
        return add_abort(std::move(fault));
      case FaultKind::sync_error:
        return add_sync_error(std::move(fault));
      case FaultKind::membership:
        return add_change(std::move(fault));
      case FaultKind::rebind:
        maybe_aim(fault);
        draw_edit(scenario, choose_destination(fault), fault);
        return schedule(std::move(fault));
      case FaultKind::service_delay:
      case FaultKind::service_failure:
      case FaultKind::lost_reply:
        fault.service = draw::one_of(scenario.deployed.services);
        fault.lasts += 100ms;
        return schedule(std::move(fault));
      case FaultKind::wipe:
      case FaultKind::bit_rot:
      case FaultKind::misdirected_write:
      case FaultKind::truncated_file:
      case FaultKind::deleted_file:
      case FaultKind::unreadable_sector:
      case FaultKind::rollback:
        return add_loss(std::move(fault));
      case FaultKind::spoiled_write:
        aim(fault, draw::one_of({Aim::sync, Aim::sync, Aim::acknowledgement, Aim::log_roll}));
        if (draw::percent(30)) fault.keep_percent = 100;
        if (draw::percent(30)) fault.nodes = some_nodes(1);
        return schedule(std::move(fault));
      case FaultKind::changed_memory:
        fault.lasts += 1s;
        moves.push_back(fault);
        break;
      case FaultKind::client_crash:
      case FaultKind::client_pause:
        fault.client = some_client();
        // A tracker that sleeps through its claim wakes as a zombie.
        if (kind == FaultKind::client_pause && plan.has_logs() && draw::percent(70)) {
          fault.lasts += plan.tuning.claim_timeout + 300ms;
        }
        break;
      case FaultKind::clean_stop:
      case FaultKind::flood:
        fault.lasts += draw::one_of<Duration>({0ms, 300ms, 300ms, 2500ms});
        break;
      default:
        break;
    }
    maybe_aim(fault);
    const bool on_network = hits_network(kind);
    if (on_network && draw::percent(25)) fault.client = some_client();
    if (fault.client == 0) choose_victims(fault, kind == FaultKind::partition ? 0 : 10);
    if (!on_network && plan.deploys() && is_handlers_step(fault.aim)) fault.client = 0;
    schedule(std::move(fault));
  }

  void add_outage(FaultPlan fault) {
    if (fault.kind == FaultKind::torn_write) {
      aim(fault,
          draw::one_of({Aim::wide_sync, Aim::wide_sync, Aim::acknowledgement, Aim::checkpoint}));
    } else if (fault.kind == FaultKind::lost_rename) {
      aim(fault, draw::one_of({Aim::file_replace, Aim::log_roll}));
    } else {
      maybe_aim(fault);
    }
    if (fault.aim == Aim::wide_sync) fault.keep_percent = 50;
    choose_victims(fault, fault.aim == Aim::acknowledgement ? 80 : 20);
    if (draw::percent(25)) {
      FaultPlan again = basic(draw::one_of({FaultKind::crash, FaultKind::power_cut}));
      aim(again, Aim::recovery);
      again.at = fault.at;
      schedule(std::move(again));
    }
    schedule(fault);
    // A worker that dies with its queue's leader is one that the next leader never hears of.
    if (plan.has(Workload::work) && draw::percent(30)) {
      schedule({.kind = FaultKind::client_crash,
                .at = fault.at,
                .lasts = fault.lasts,
                .aim = fault.aim,
                .skip = fault.skip,
                .lag = fault.lag,
                .on_catalog = fault.on_catalog,
                .client = some_client()});
    }
  }

  void add_sync_error(FaultPlan fault) {
    maybe_aim(fault);
    choose_victims(fault, 15);
    fault.lasts += 500ms;
    // Pages that a failed sync dropped are missed only once the cache is gone.
    if (draw::percent(60)) {
      FaultPlan cut = basic(FaultKind::power_cut);
      cut.at = fault.at + draw::between(200ms, 2s);
      cut.nodes = some_nodes(plan.all_nodes());
      schedule(std::move(cut));
    }
    schedule(std::move(fault));
  }

  /// Each change comes after the one before, and mostly makes sense if those all succeeded.
  void add_change(FaultPlan fault) {
    const Duration left = plan.duration * 9 / 10 - last_change_;
    fault.at = last_change_ += draw::between(0s, left / 2);
    fault.lasts = {};
    NodeId node(draw::within({1, plan.nodes + started_}));
    if (started_ < plan.spares && draw::percent(started_ == 0 ? 80 : 50)) {
      node = NodeId(plan.nodes + ++started_);
      fault.change = draw::one_of({Change::join, Change::join, Change::add});
    } else if (drained_ != NodeId() && draw::percent(50)) {
      node = std::exchange(drained_, {});
      fault.change = draw::one_of({Change::add, Change::remove});
    } else {
      fault.change = draw::one_of({Change::drain, Change::remove, Change::remove});
      if (fault.change == Change::drain) drained_ = node;
    }
    fault.nodes = {node};
    moves.push_back(fault);
    schedule(std::move(fault));
  }

  void add_loss(FaultPlan fault) {
    using enum FileClass;
    maybe_aim(fault);
    if (hits_files(fault.kind)) {
      fault.files = draw::one_of({log, log, checkpoint, checkpoint, catalog, identity, key});
      if ((plan.has_logs() || !plan.destinations().empty()) && draw::percent(55)) {
        fault.files = draw::one_of({segment, segment, index});
      }
    }
    // With several victims, as many are hit as the cluster is promised to survive.
    choose_victims(fault, scenario.safety_only ? 50 : 20);
    if (!hits_files(fault.kind) || fault.files >= log) moves.push_back(fault);
    schedule(std::move(fault));
  }

  const DestinationPlan& choose_destination(FaultPlan& fault) const {
    // The first is the busiest, and moving it again and again chains its owners.
    const std::vector<const DestinationPlan*> all = plan.destinations();
    const DestinationPlan& chosen = *(draw::percent(60) ? all.front() : draw::one_of(all));
    fault.at = std::max(fault.at, chosen.create_at + 100ms);
    fault.namespace_name = chosen.namespace_name;
    fault.stream = chosen.options.name;
    return chosen;
  }

  void choose_partition(FaultPlan& fault) const {
    if (plan.deploys()) {
      const std::vector<Movable> all = movables_of(scenario.deployed);
      const Movable chosen = draw::percent(35) ? all.front() : draw::one_of(all);
      fault.namespace_name = kStateNamespace;
      fault.stream = chosen.name;
      fault.partition = draw::within({0, chosen.partitions - 1});
      return;
    }
    if (plan.has(Workload::device) && (plan.queues.empty() || draw::percent(20))) {
      fault.namespace_name = kStateNamespace;
      fault.stream =
          draw::one_of({kSessionStore, kSessionStore, kSessionStore, kDeviceStream, kDeviceQueue});
      return;
    }
    if (plan.has_kafka() && (plan.queues.empty() || draw::percent(20))) {
      fault.namespace_name = kStateNamespace;
      fault.stream =
          draw::one_of({kKafkaTopic, kKafkaTopic, kKafkaGroups, kKafkaGroups, kKafkaCopies});
      if (fault.stream != kKafkaGroups) fault.partition = draw::within({0, kKafkaPartitions - 1});
      return;
    }
    if (plan.has(Workload::http) && (plan.queues.empty() || draw::percent(20))) {
      fault.namespace_name = kStateNamespace;
      fault.stream = draw::one_of({kWebStream, kWebStream, kWebQueue, kWebQueue, kWebState});
      fault.partition = draw::within({0, kWebPartitions - 1});
      return;
    }
    const bool only_logs = plan.queues.empty() && plan.states.empty();
    if (!plan.consumers.empty() && (only_logs || draw::percent(plan.queues.empty() ? 70 : 30))) {
      // Mostly a log that holds positions.
      fault.namespace_name = kStateNamespace;
      fault.stream = draw::percent(65)
                         ? std::string("$").append(name(draw::one_of(plan.consumers).feed))
                         : std::string(kLogStreams.at(draw::below(kLogStreams.size())));
      return;
    }
    if (!plan.states.empty() && (plan.destinations().empty() || draw::percent(40))) {
      const StatePlan state = draw::one_of(plan.states);
      fault.namespace_name = kStateNamespace;
      fault.stream = state.options.name;
      fault.partition = draw::within({0, state.options.partitions - 1});
      return;
    }
    fault.partition = draw::within({0, choose_destination(fault).options.partitions - 1});
  }

  void add_handoff(FaultPlan fault) {
    choose_partition(fault);
    fault.lasts = {};
    const std::uint32_t most = std::min(plan.all_nodes(), Plan::kMaxReplicas);
    const bool odd = draw::percent(2 * scenario.odd_replicas_percent);
    fault.nodes = some_nodes(odd ? draw::within({1, most}) : std::min(3U, most));
    handoffs.push_back(fault);
    moves.push_back(fault);
    schedule(std::move(fault));
  }

  void add_abort(FaultPlan fault) {
    if (handoffs.empty() || draw::percent(50)) add(FaultKind::handoff);
    const FaultPlan& handoff = handoffs.back();
    aim(fault, draw::one_of({Aim::handoff_begun, Aim::image_fetch, Aim::freeze, Aim::promotion}));
    fault.at = handoff.at;
    fault.lasts = {};
    fault.skip = 0;
    fault.on_catalog = false;
    fault.namespace_name = handoff.namespace_name;
    fault.stream = handoff.stream;
    fault.partition = handoff.partition;
    schedule(std::move(fault));
  }

  Duration last_change_{};
  std::uint32_t started_ = 0;
  NodeId drained_;
};

}  // namespace

std::vector<FaultSpec> every_fault() {
  using enum FaultKind;
  const std::vector<FaultSpec> frequent{
      {crash, 3},        {power_cut, 3},       {pause, 2},         {client_crash, 7},
      {client_pause, 8}, {partition, 5},       {delay, 2},         {reset, 2},
      {half_open, 2},    {leader_transfer, 2}, {service_delay, 3}, {service_failure, 3},
      {lost_reply, 4}};
  std::vector<FaultSpec> all;
  while (all.size() < names_of(FaultKind{}).size())
    all.push_back({static_cast<FaultKind>(all.size())});
  for (const FaultSpec& each : frequent) all[static_cast<std::size_t>(each.kind)] = each;
  return all;
}

void generate_faults(const Family& scenario, Plan& plan) {
  FaultGenerator(scenario, plan).generate();
}

}  // namespace weir::sim
