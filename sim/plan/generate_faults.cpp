#include "sim/plan/generate_faults.h"

#include <algorithm>
#include <utility>

#include "sim/plan/draw.h"
#include "sim/plan/generate_limits.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t kFaultFreePercent = 4;

bool is_handoff_step(Aim aim) { return aim >= Aim::image_fetch || aim == Aim::replica_removal; }

class FaultGenerator {
 public:
  FaultGenerator(const Family& scenario, Plan& plan) : scenario_(scenario), plan_(plan) {}

  void generate() {
    for (auto left = draw::within(scenario_.changes); left > 0; --left) add(FaultKind::membership);
    for (auto left = draw::within(scenario_.handoffs); left > 0; --left) add(FaultKind::handoff);
    for (auto left = draw::within(scenario_.rebinds); left > 0; --left) add(FaultKind::rebind);
    if (!draw::percent(kFaultFreePercent)) {
      const std::vector<FaultKind> urn = swarm();
      for (auto left = draw::within(scenario_.fault_count); left > 0; --left)
        add(draw::one_of(urn));
      if (plan_.deploys()) add_ambushes();
      // These three would be faults that an application's scenario has not asked for.
      if (!scenario_.recipe && !lists(FaultKind::power_cut)) return;
      plan_.faults_from_boot = draw::percent(6);
      plan_.final_power_cut = draw::percent(35);
      if (plan_.all_nodes() >= 3 && draw::percent(35))
        plan_.left_down = some_nodes((plan_.all_nodes() - 1) / 2);
      add_holdups();
      add_pursuit();
      add_founders_loss();
      add_stale_bindings();
    }
  }

 private:
  /// Keeps the faults in the order of their times, for the reader.
  void schedule(FaultPlan fault) {
    const auto place = std::ranges::upper_bound(plan_.faults, fault.at, {}, &FaultPlan::at);
    plan_.faults.insert(place, std::move(fault));
  }

  [[nodiscard]] bool lists(FaultKind kind) const {
    return scenario_.fault_count.highest > 0 &&
           std::ranges::count(scenario_.faults, kind, &FaultSpec::kind) > 0;
  }

  [[nodiscard]] bool has_target(FaultKind kind) const {
    if (kind == FaultKind::rebind) return !plan_.destinations().empty();
    if (kind == FaultKind::changed_memory) return !plan_.states.empty();
    return !hits_service(kind) || !scenario_.deployed.services.empty();
  }

  /// The kinds that this seed switches on, each as often as its weight.
  [[nodiscard]] std::vector<FaultKind> swarm() const {
    const auto share = draw::one_of({25U, 50U, 100U});
    std::vector<FaultKind> urn;
    while (urn.empty()) {
      for (const FaultSpec& fault : scenario_.faults) {
        if (has_target(fault.kind) && draw::percent(share))
          urn.insert(urn.end(), fault.weight, fault.kind);
      }
    }
    return urn;
  }

  [[nodiscard]] std::vector<NodeId> some_nodes(std::uint32_t count) const {
    std::vector<NodeId> nodes;
    for (std::uint32_t node = 1; node <= plan_.all_nodes(); ++node) {
      const std::uint32_t left = plan_.all_nodes() - node + 1;
      if (draw::below(left) < count - nodes.size()) nodes.emplace_back(node);
    }
    return nodes;
  }

  [[nodiscard]] std::uint32_t some_client() const {
    return draw::within({1, static_cast<std::uint32_t>(plan_.clients.size())});
  }

  [[nodiscard]] FaultPlan basic(FaultKind kind) const {
    FaultPlan fault{.kind = kind, .salt = draw::within({1, 9999})};
    fault.at = draw::between(0s, plan_.duration * 9 / 10);
    fault.lasts = draw::between(1ms, draw::one_of<Duration>({30ms, 400ms, 1500ms, 4s}));
    return fault;
  }

  void aim(FaultPlan& fault, Aim step) const {
    if (is_handoff_step(step) && !moves_.empty()) {
      const FaultPlan cause = draw::one_of(moves_);
      fault.at = cause.at;
      fault.on_catalog =
          cause.kind != FaultKind::handoff && step != Aim::replica_removal && draw::percent(50);
    } else if (step != Aim::sync && step != Aim::wide_sync && step != Aim::acknowledgement &&
               !is_handlers_step(step)) {
      // The step is rare, so wait for it from early on.
      fault.at = draw::between(0s, fault.at / 2);
    }
    fault.aim = step;
    fault.skip = draw::one_of({0U, 0U, 1U, 2U});
    if (draw::percent(50)) {
      const Duration round = 2 * (plan_.disk.sync + plan_.disk.access + plan_.network.latency);
      fault.lag = Duration(draw::below(static_cast<std::uint64_t>(round.count())));
    }
  }

  void maybe_aim(FaultPlan& fault) const {
    if (scenario_.aims.empty() || !draw::percent(50)) return;
    const Aim step = draw::one_of(scenario_.aims);
    if (!is_handoff_step(step) || !moves_.empty()) aim(fault, step);
  }

  void choose_victims(FaultPlan& fault, std::uint32_t all_percent) const {
    if (draw::percent(all_percent)) {
      fault.nodes = some_nodes(plan_.all_nodes());
    } else if (draw::percent(fault.aim == Aim::none ? 55 : 25)) {
      fault.nodes = some_nodes(draw::within({1, (plan_.all_nodes() + 1) / 2}));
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
        draw_edit(scenario_, choose_destination(fault), fault);
        return schedule(std::move(fault));
      case FaultKind::service_delay:
      case FaultKind::service_failure:
      case FaultKind::lost_reply:
        fault.service = draw::one_of(scenario_.deployed.services);
        if (kind == FaultKind::service_delay) fault.by = draw::one_of<Duration>({50ms, 500ms, 3s});
        fault.lasts += 100ms;
        return schedule(std::move(fault));
      case FaultKind::straggler:
        fault.lasts = plan_.tuning.tick * draw::within({4, 16});
        break;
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
        fault.keep_percent = draw::one_of({0U, 50U, 100U});
        if (draw::percent(30)) fault.nodes = some_nodes(1);
        return schedule(std::move(fault));
      case FaultKind::changed_memory:
        fault.lasts += 1s;
        moves_.push_back(fault);
        break;
      case FaultKind::disk_full:
        fault.free_bytes = draw::one_of({0U, 3000U, 50'000U, 200'000U, 100'000'000U});
        fault.lasts += 2 * plan_.tuning.tick;
        break;
      case FaultKind::slow_disk:
        fault.by = draw::one_of<Duration>({10ms, 60ms, 300ms, 1500ms});
        break;
      case FaultKind::client_crash:
      case FaultKind::client_pause:
        fault.client = some_client();
        // A tracker that sleeps through its claim wakes as a zombie.
        if (kind == FaultKind::client_pause && plan_.has_logs() && draw::percent(70)) {
          fault.lasts += plan_.tuning.claim_timeout + 300ms;
        }
        break;
      case FaultKind::partition:
        fault.shape = static_cast<Shape>(draw::below(names_of(Shape{}).size()));
        fault.lasts += draw::between(0s, 2 * plan_.tuning.election_timeout);
        break;
      case FaultKind::delay:
        fault.by = draw::one_of<Duration>({5ms, 50ms, 300ms, 1500ms});
        break;
      case FaultKind::clock_drift:
        fault.drift_ppm = draw::one_of({-300'000, -50'000, -500, 500, 50'000, 300'000});
        break;
      case FaultKind::clock_jump:
        fault.by = draw::one_of<Duration>({20ms, 3s, 1h, 24h * 365});
        if (draw::percent(50)) fault.by = -fault.by;
        break;
      case FaultKind::clean_stop:
      case FaultKind::flood:
        fault.lasts += draw::one_of<Duration>({0ms, 300ms, 300ms, 2500ms});
        break;
      case FaultKind::pause:
      case FaultKind::reset:
      case FaultKind::half_open:
      case FaultKind::fragment:
      case FaultKind::slow_reader:
      case FaultKind::leader_transfer:
      case FaultKind::new_address:
        break;
    }
    maybe_aim(fault);
    const bool on_network = (kind >= FaultKind::partition && kind <= FaultKind::slow_reader) ||
                            kind == FaultKind::straggler;
    if (on_network && draw::percent(25)) fault.client = some_client();
    if (fault.client == 0) choose_victims(fault, kind == FaultKind::partition ? 0 : 10);
    if (!on_network && plan_.deploys() && is_handlers_step(fault.aim)) fault.client = 0;
    schedule(std::move(fault));
  }

  /// An application's own bugs mostly lie between a handler's steps, which chance seldom hits.
  void add_ambushes() {
    for (const FaultKind kind : {FaultKind::client_crash, FaultKind::client_pause}) {
      if (!lists(kind) || !draw::percent(40)) continue;
      FaultPlan fault = basic(kind);
      if (kind == FaultKind::client_pause) fault.lasts += plan_.tuning.claim_timeout + 300ms;
      const bool outside = !scenario_.deployed.services.empty() && draw::percent(70);
      aim(fault, outside ? Aim::outside_call : Aim::handling);
      schedule(std::move(fault));
    }
  }

  /// Each phase of a handoff is over within a few round trips, unless its controller is held up.
  void add_holdups() {
    for (const FaultPlan& handoff : handoffs_) {
      const auto kind = draw::one_of({FaultKind::pause, FaultKind::crash, FaultKind::slow_disk});
      if (!lists(kind) || !draw::percent(30)) continue;
      FaultPlan fault = basic(kind);
      aim(fault,
          draw::one_of({Aim::freeze, Aim::handoff_decided, Aim::activation, Aim::activation}));
      fault.at = handoff.at;
      fault.lasts += plan_.tuning.election_timeout;
      fault.skip = 0;
      fault.on_catalog = false;
      fault.hits_controller = true;
      if (kind == FaultKind::slow_disk) fault.by = 1500ms;
      schedule(std::move(fault));
    }
  }

  /// A leader that has just restarted has a short log, so it sends a straggler for a snapshot. Its
  /// successor can send the entries instead, and they race the copy.
  void add_pursuit() {
    if (!lists(FaultKind::crash) || !lists(FaultKind::slow_disk) ||
        !lists(FaultKind::leader_transfer) || plan_.nodes < 3 ||
        plan_.tuning.trailing_log_bytes < 8192 || !draw::percent(70)) {
      return;
    }
    FaultPlan absence = basic(FaultKind::crash);
    absence.at /= 2;
    absence.lasts = draw::between(300ms, 1s);
    absence.nodes = some_nodes(1);
    FaultPlan restart = basic(FaultKind::crash);
    restart.at = absence.at + absence.lasts * 9 / 10;
    restart.lasts = 5ms;
    FaultPlan slow = basic(FaultKind::slow_disk);
    slow.at = restart.at;
    slow.aim = Aim::image_fetch;
    slow.by = 300ms;
    slow.lasts = 1500ms;
    FaultPlan transfer = basic(FaultKind::leader_transfer);
    transfer.at = restart.at;
    transfer.aim = Aim::image_fetch;
    transfer.nodes = some_nodes(plan_.all_nodes());
    for (const FaultPlan& fault : {absence, restart, slow, transfer}) schedule(fault);
  }

  /// A sole founder can lose its disk only once two more nodes have joined, which chance seldom
  /// brings about in time.
  void add_founders_loss() {
    if (!lists(FaultKind::wipe) || plan_.nodes != 1 || plan_.spares < 2 || !draw::percent(50))
      return;
    for (const std::uint32_t spare : {2U, 3U}) {
      schedule({.kind = FaultKind::membership, .salt = spare, .nodes = {NodeId(spare)}});
    }
    FaultPlan loss = basic(FaultKind::wipe);
    loss.at /= 2;
    loss.nodes = {NodeId(1)};
    schedule(std::move(loss));
  }

  /// A stream gets a binding while a node is cut off, and a new client begins at that node. Busy
  /// clients would hear of the binding from another node first.
  void add_stale_bindings() {
    if (!lists(FaultKind::rebind) || !lists(FaultKind::partition) || plan_.nodes < 3 ||
        plan_.streams.empty() || plan_.topics.empty() || !draw::percent(12)) {
      return;
    }
    const DestinationPlan& stream = plan_.streams.front();
    const std::uint32_t node = draw::within({2, plan_.nodes});
    FaultPlan cut = basic(FaultKind::partition);
    cut.at /= 2;
    // The call succeeds only after it has waited five seconds for that node.
    cut.lasts = 6500ms;
    plan_.duration = std::max(plan_.duration, cut.at + cut.lasts);
    cut.nodes = {NodeId(node)};
    FaultPlan bind = basic(FaultKind::rebind);
    bind.at = cut.at + 20ms;
    bind.lasts = {};
    bind.namespace_name = stream.namespace_name;
    bind.stream = stream.options.name;
    bind.filters = {draw::one_of(scenario_.filters)};
    if (std::ranges::count(scenario_.filters, "#") > 0) bind.filters = {"#"};
    plan_.clients.push_back(
        {.options = {.namespace_name = stream.namespace_name},
         .tasks = {{.salt = bind.salt, .rounds = 2, .start = cut.at + 5400ms, .pipeline = 16}},
         .rotation = node - 1});
    for (const FaultPlan& fault : {cut, bind}) schedule(fault);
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
    if (fault.kind != FaultKind::crash) fault.keep_percent = draw::one_of({0U, 30U, 60U, 90U});
    if (fault.aim == Aim::wide_sync) fault.keep_percent = 50;
    choose_victims(fault, fault.aim == Aim::acknowledgement ? 80 : 20);
    if (draw::percent(25)) {
      FaultPlan again = basic(draw::one_of({FaultKind::crash, FaultKind::power_cut}));
      aim(again, Aim::recovery);
      again.at = fault.at;
      if (again.kind == FaultKind::power_cut) again.keep_percent = draw::one_of({0U, 50U});
      schedule(std::move(again));
    }
    schedule(fault);
    // A worker that dies with its queue's leader is one that the next leader never hears of.
    if (plan_.has(Workload::work) && draw::percent(30)) {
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
      cut.nodes = some_nodes(plan_.all_nodes());
      schedule(std::move(cut));
    }
    schedule(std::move(fault));
  }

  /// Each change comes after the one before, and mostly makes sense if those all succeeded.
  void add_change(FaultPlan fault) {
    const Duration left = plan_.duration * 9 / 10 - last_change_;
    fault.at = last_change_ += draw::between(0s, left / 2);
    fault.lasts = {};
    NodeId node(draw::within({1, plan_.nodes + started_}));
    if (started_ < plan_.spares && draw::percent(started_ == 0 ? 80 : 50)) {
      node = NodeId(plan_.nodes + ++started_);
      fault.change = draw::one_of({Change::join, Change::join, Change::add});
    } else if (drained_ != NodeId() && draw::percent(50)) {
      node = std::exchange(drained_, {});
      fault.change = draw::one_of({Change::add, Change::remove});
    } else {
      fault.change = draw::one_of({Change::drain, Change::remove, Change::remove});
      if (fault.change == Change::drain) drained_ = node;
    }
    fault.nodes = {node};
    moves_.push_back(fault);
    schedule(std::move(fault));
  }

  void add_loss(FaultPlan fault) {
    using enum FileClass;
    maybe_aim(fault);
    if (hits_files(fault.kind)) {
      fault.files = draw::one_of({log, log, checkpoint, checkpoint, catalog, identity, key});
      if ((plan_.has_logs() || !plan_.destinations().empty()) && draw::percent(55)) {
        fault.files = draw::one_of({segment, segment, index});
      }
    }
    // With several victims, as many are hit as the cluster is promised to survive.
    choose_victims(fault, scenario_.safety_only ? 50 : 20);
    if (!hits_files(fault.kind) || fault.files >= log) moves_.push_back(fault);
    schedule(std::move(fault));
  }

  const DestinationPlan& choose_destination(FaultPlan& fault) const {
    // The first is the busiest, and moving it again and again chains its owners.
    const std::vector<const DestinationPlan*> all = plan_.destinations();
    const DestinationPlan& chosen = *(draw::percent(60) ? all.front() : draw::one_of(all));
    fault.at = std::max(fault.at, chosen.create_at + 100ms);
    fault.namespace_name = chosen.namespace_name;
    fault.stream = chosen.options.name;
    return chosen;
  }

  void choose_partition(FaultPlan& fault) const {
    if (plan_.deploys()) {
      const std::vector<Movable> all = movables_of(scenario_.deployed);
      const Movable chosen = draw::percent(35) ? all.front() : draw::one_of(all);
      fault.namespace_name = kStateNamespace;
      fault.stream = chosen.name;
      fault.partition = draw::within({0, chosen.partitions - 1});
      return;
    }
    if (plan_.has(Workload::device) && (plan_.queues.empty() || draw::percent(20))) {
      fault.namespace_name = kStateNamespace;
      fault.stream =
          draw::one_of({kSessionStore, kSessionStore, kSessionStore, kDeviceStream, kDeviceQueue});
      return;
    }
    if (plan_.has_kafka() && (plan_.queues.empty() || draw::percent(20))) {
      fault.namespace_name = kStateNamespace;
      fault.stream =
          draw::one_of({kKafkaTopic, kKafkaTopic, kKafkaGroups, kKafkaGroups, kKafkaCopies});
      if (fault.stream != kKafkaGroups) fault.partition = draw::within({0, kKafkaPartitions - 1});
      return;
    }
    const bool only_logs = plan_.queues.empty() && plan_.states.empty();
    if (!plan_.consumers.empty() && (only_logs || draw::percent(plan_.queues.empty() ? 70 : 30))) {
      // Mostly a log that holds positions.
      fault.namespace_name = kStateNamespace;
      fault.stream = draw::percent(65)
                         ? std::string("$").append(name(draw::one_of(plan_.consumers).feed))
                         : std::string(kLogStreams.at(draw::below(kLogStreams.size())));
      return;
    }
    if (!plan_.states.empty() && (plan_.destinations().empty() || draw::percent(40))) {
      const StatePlan state = draw::one_of(plan_.states);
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
    const std::uint32_t most = std::min(plan_.all_nodes(), Plan::kMaxReplicas);
    const bool odd = draw::percent(2 * scenario_.odd_replicas_percent);
    fault.nodes = some_nodes(odd ? draw::within({1, most}) : std::min(3U, most));
    handoffs_.push_back(fault);
    moves_.push_back(fault);
    schedule(std::move(fault));
  }

  void add_abort(FaultPlan fault) {
    if (handoffs_.empty() || draw::percent(50)) add(FaultKind::handoff);
    const FaultPlan& handoff = handoffs_.back();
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

  const Family& scenario_;
  Plan& plan_;
  std::vector<FaultPlan> handoffs_;
  /// The faults that lead to handoffs, whether the operator or the controller begins them.
  std::vector<FaultPlan> moves_;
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
