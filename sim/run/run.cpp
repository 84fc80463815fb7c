#include "sim/run/run.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <set>
#include <utility>

#include "core/base/assert.h"
#include "sim/deployment/deployment.h"
#include "sim/deployment/services.h"
#include "sim/deployment/upgrade.h"
#include "sim/faults/groups.h"
#include "sim/faults/injector.h"
#include "sim/faults/minority.h"
#include "sim/http/tasks.h"
#include "sim/kafka/tasks.h"
#include "sim/mqtt/tasks.h"
#include "sim/plan/duration.h"
#include "sim/run/ending.h"
#include "sim/run/explain.h"
#include "sim/run/gauges.h"
#include "sim/run/path.h"
#include "sim/run/recorder.h"
#include "sim/run/tally.h"
#include "sim/workloads/absence.h"
#include "sim/workloads/backup.h"
#include "sim/workloads/chores.h"
#include "sim/workloads/destinations.h"
#include "sim/workloads/queues.h"
#include "sim/workloads/restore.h"
#include "sim/workloads/subscribers.h"
#include "sim/workloads/tracking.h"
#include "sim/workloads/users.h"
#include "sim/workloads/workloads.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPollInterval = 20ms;
constexpr std::uint64_t kEventsBetweenReadings = 1024;
/// Nothing is promised to end then, so a long wait would only cost time.
constexpr Duration kSafetyOnlyPatience = 8s;

/// What the cluster gets for any piece of work, and what is allowed beyond that for timers.
struct Patience {
  Duration for_work;
  Duration for_timers{};

  [[nodiscard]] Duration total() const { return for_work + for_timers; }
};

Patience patience_for(const Plan& plan, const Deployed& deployed) {
  if (plan.safety_only) return {kSafetyOnlyPatience};
  return {liveness_bound(plan), timers_of(plan) + (plan.deploys() ? deployed.patience : 0s)};
}

/// Leads one run through its acts. docs/simulator.md lists them.
class Director {
 public:
  Director(const Plan& plan, Printer printer, Counts& counts)
      : plan_(plan),
        stage_(plan, std::move(printer), detail::deploy(plan.deploy)),
        injector_(stage_, counts),
        patience_(patience_for(plan, stage_.rollout.parts)) {}

  void perform() {
    for (const Fork& fork : plan_.forks) {
      stage_.world.scheduler().after(fork.at, [this, &fork] {
        stage_.world.twist(fork.salt);
        stage_.fork = &fork;
        injector_.drop_faults(fork.drop_percent);
      });
    }
    if (!plan_.has_broker()) return perform_without_broker();
    bool live = play_faults() && finish_work();
    minority_.restore();
    if (!live) {
      // Lost data often shows first as a stall. With the clients stopped, an audit can still tell.
      for (Application* application : stage_.applications()) application->crash();
    }
    cut_all_power();
    if (live && plan_.deploys()) {
      start_rest_watch(stage_, /*judge=*/true);
      live = await_jobs("the applications to catch up, and the invariants to be checked") &&
             await_steady_processes();
    }
    if (!audit() || !live || plan_.safety_only) return;
    restore_backup(stage_);
    if (!settle() || !await_retention() || !turn_stranger_away()) return;
    for (Server& server : stage_.cluster.servers()) server.end_front_ends();
    await_bounds();
    expect_within_limits(stage_);
    if (plan_.damages_files()) verify_directories(stage_);
  }

  Stage& stage() { return stage_; }
  [[nodiscard]] const Injector& injector() const { return injector_; }

 private:
  void perform_without_broker() {
    injector_.start();
    start_work();
    await_end_of_faults(plan_.duration);
    injector_.stop();
    if (!await_jobs("the work in progress to end")) return;
    cut_all_power();
    start_rest_watch(stage_, /*judge=*/true);
    if (await_jobs("the checks to end")) await_steady_processes();
  }

  /// A process that exits at each start answers nothing, and so breaks no promise of safety.
  bool await_steady_processes() {
    const auto steady = [this] {
      return std::ranges::none_of(stage_.programs, [this](const ProgramHost& each) {
        return each.last_exit() && stage_.world.now() < *each.last_exit() + 1s;
      });
    };
    // One whose data were damaged may be right to refuse to start.
    const auto damages = [](const FaultPlan& fault) {
      return !fault.process.empty() && loses_data(fault.kind);
    };
    return steady() || std::ranges::any_of(plan_.faults, damages) ||
           await("each process to run for a second without an exit", {}, steady);
  }

  void await_end_of_faults(Duration end) {
    const auto watch_limits = [this] {
      if (stage_.world.scheduler().events() % kEventsBetweenReadings == 0)
        expect_within_limits(stage_);
      return false;
    };
    for (const Fork& fork : plan_.forks) {
      if (fork.lasts > 0s) end = std::max(end, fork.at + fork.lasts);
    }
    stage_.run_until(watch_limits, end - stage_.world.now());
    if (plan_.directed) {
      Duration longest{};
      for (const FaultPlan& fault : plan_.faults)
        longest = std::max(longest, fault.at + fault.lag + fault.lasts);
      stage_.run_until([this] { return !injector_.owes_faults(); }, longest + patience_.total());
    }
    stage_.journal.note("sim", "the faults end");
    stage_.journal.evidence.mqtt.faults_ended = stage_.world.now();
  }

  bool play_faults() {
    for (NodeId node(1); node.value <= plan_.nodes; ++node) stage_.cluster.server(node).start();
    for (const StatePlan& state : plan_.states) start_creation(stage_, state);
    start_user_creation(stage_);
    start_log_creation(stage_);
    start_fleet_creation(stage_);
    start_topic_creation(stage_);
    start_web_creation(stage_);
    for (const DestinationPlan* each : plan_.destinations()) {
      if (each->create_at == 0s) start_creation(stage_, *each);
    }
    const std::string founding = "founding the cluster and creating its streams";
    if (!plan_.faults_from_boot && !await_jobs(founding)) return false;
    injector_.start();
    const Duration end = stage_.world.now() + plan_.duration;
    const bool founded = stage_.run_until([&] { return first_streams_exist(); }, plan_.duration);
    if (founded) start_work();
    await_end_of_faults(end);
    // Where the controller will put groups cannot be foreseen.
    if (stage_.destinations_exist() && !plan_.reshapes_cluster())
      minority_.hold(groups_ever(stage_, catalog_));
    injector_.stop();
    if (founded) return true;
    // An operator's fault may be waiting for a stream that is made only once the work has begun.
    if (!await(founding, stage_.applications(), [&] { return first_streams_exist(); }))
      return false;
    start_work();
    return true;
  }

  [[nodiscard]] bool first_streams_exist() const {
    const auto first = [](const auto& list) {
      return std::ranges::count(list, 0s, &DestinationPlan::create_at);
    };
    return stage_.states.size() == plan_.states.size() && stage_.logs_exist() &&
           stage_.front_ends_exist() && stage_.users_exist &&
           std::cmp_equal(stage_.created.size(), first(plan_.streams) + first(plan_.queues));
  }

  void start_work() {
    for (const PlacedReplica& replica : stage_.cluster.replicas()) {
      if (replica.view.partition == kCatalogPartition) catalog_ = replica.view.members;
    }
    for (const DestinationPlan* each : plan_.destinations()) {
      if (each->create_at > 0s) start_creation(stage_, *each);
    }
    for (auto& [name, state] : stage_.states) start_upgrade(stage_, state);
    for (ProgramHost& program : stage_.programs) program.release();
    start_workloads(stage_);
    start_backup(stage_);
    start_rollover(stage_);
    name_partitions(stage_);
  }

  bool finish_work() {
    if (!await_jobs("the work in progress to end")) return false;
    if (plan_.reshapes_cluster() && !plan_.left_down.empty() && !settle()) return false;
    if (minority_.empty()) minority_.hold(groups_now(stage_, catalog_));
    start_lease_watch(stage_);
    start_catch_up(stage_);
    // Otherwise the wait before the invariants shows the same.
    if (plan_.deploys() && !minority_.empty()) start_rest_watch(stage_, /*judge=*/false);
    for (std::size_t client = 0; client < stage_.clients.size(); ++client) {
      start_closing_publishes(stage_, client);
    }
    if (!await_jobs(
            "each client to store a message in each partition, and all deliveries to end")) {
      return false;
    }
    if (start_absence_watch(stage_, minority_.held()) &&
        !await_jobs("the cluster to do without the nodes that are down")) {
      return false;
    }
    if (plan_.has(Workload::device)) {
      start_fleet_drain(stage_);
      if (!await_jobs("each MQTT device to send and to get all its messages")) return false;
    }
    if (plan_.has_kafka()) {
      start_producer_drain(stage_);
      if (!await_jobs("each Kafka producer to have all its batches acknowledged")) return false;
      start_group_drain(stage_);
      if (!await_jobs("each Kafka group to commit the end of its topic")) return false;
    }
    if (plan_.has(Workload::http)) {
      start_web_drain(stage_);
      if (!await_jobs("each HTTP client to empty the queue, and to read the stream to its end"))
        return false;
    }
    if (!plan_.has(Workload::subscribe)) return true;
    start_last_round(stage_);
    return await_jobs("each subscriber to get a last round of messages");
  }

  void cut_all_power() {
    if (!plan_.final_power_cut || injector_.drops(plan_.faults.size())) return;
    stage_.journal.incident("sim", "every node loses power");
    for (Machine* machine : stage_.machines()) machine->cut_power(0);
    for (Machine* machine : stage_.machines()) machine->release();
  }

  /// Through new clients, which know nothing that the cluster does not tell them.
  bool audit() {
    for (Application* application : stage_.applications()) application->crash();
    for (ProgramHost& program : stage_.programs) program.crash();
    for (const Application& administrator : stage_.administrators) {
      const ClientOptions options{.servers = stage_.cluster.addresses(),
                                  .namespace_name = administrator.namespace_name()};
      const std::string name = fmt::format("audit{}", auditors_.size() + 1);
      readers_.push_back(&auditors_.emplace_back(stage_.world, stage_.journal, name, options));
      certify_as_operator(stage_, *readers_.back());
    }
    // The queues first, as their dead letters may still be on the way to streams.
    if (!read("draining every queue", start_drain) && !plan_.safety_only) return false;
    // A drain that ends only during the reading may move letters to where it has already been.
    const auto drained_before = stage_.journal.evidence.drained;
    const bool audited = read("reading every partition to its end", start_audit);
    stage_.journal.evidence.drained = drained_before;
    return audited;
  }

  bool await_retention() { return read("asking what retention has left", start_retention_watch); }

  bool turn_stranger_away() {
    if (!plan_.secured) return true;
    Application& stranger =
        auditors_.emplace_back(stage_.world, stage_.journal, "stranger",
                               ClientOptions{.servers = stage_.cluster.addresses()});
    start_trespass(stage_, stranger);
    return await_jobs("a stranger to be turned away", {&stranger});
  }

  /// Timers keep a cluster a little busy, so each gauge may come down at a moment of its own.
  void await_bounds() {
    std::vector<Gauge>& least = stage_.journal.evidence.gauges;
    const auto within = [](const Gauge& gauge) { return gauge.held <= gauge.bound; };
    const Duration began = stage_.world.now();
    for (least = read_gauges(stage_); !std::ranges::all_of(least, within);) {
      const Duration waited = stage_.world.now() - began;
      if (waited > patience_.total()) return;
      stage_.run_until([] { return false; }, std::max(kPollInterval, waited / 5));
      for (const Gauge& now : read_gauges(stage_)) {
        for (Gauge& gauge : least) {
          if (gauge.node == now.node && gauge.what == now.what && !within(gauge)) gauge = now;
        }
      }
    }
  }

  bool read(std::string work, void (*start)(Stage&, Application&)) {
    for (Application* reader : readers_) start(stage_, *reader);
    return std::ranges::all_of(readers_, &Application::idle) ||
           await_jobs(std::move(work), readers_);
  }

  bool settle() {
    if (!await_replicas()) return false;
    Application& watcher =
        auditors_.emplace_back(stage_.world, stage_.journal, fmt::format("watch{}", ++watches_),
                               ClientOptions{.servers = stage_.cluster.addresses()});
    certify_as_operator(stage_, watcher);
    start_status_watch(stage_, watcher);
    // The controller may have had more handoffs to make.
    return await_jobs("the cluster to report that it is settled", {&watcher}) && await_replicas();
  }

  bool await_replicas() {
    const Duration bound = patience_.total() + (plan_.damages_files() ? scrub_time(stage_) : 0s);
    Deadline deadline{"every replica to be whole and level, and every former owner to go",
                      stage_.world.now(), bound};
    std::map<GroupId, LogIndex> goals;
    for (deadline.open = unsettled(stage_, goals); !deadline.open.empty();
         deadline.open = unsettled(stage_, goals)) {
      const Duration waited = stage_.world.now() - deadline.began;
      if (waited > bound) break;
      stage_.run_until([] { return false; }, std::max(kPollInterval, waited / 10));
    }
    deadline.met = deadline.open.empty();
    return stage_.journal.evidence.deadlines.emplace_back(std::move(deadline)).met;
  }

  bool await_jobs(std::string work) { return await_jobs(std::move(work), stage_.applications()); }

  bool await_jobs(std::string work, const std::vector<Application*>& applications) {
    return await(std::move(work), applications,
                 [&] { return std::ranges::all_of(applications, &Application::idle); });
  }

  /// How often a message has reached an MQTT client for the first time.
  [[nodiscard]] std::uint64_t first_receipts() const {
    std::set<std::pair<std::string_view, std::string_view>> received;
    for (const MqttSubscriber& each : stage_.journal.evidence.mqtt.subscribers) {
      const std::string_view client = std::string_view(each.name).substr(0, each.name.find('.'));
      for (const MqttArrival& arrival : each.arrivals) received.emplace(client, arrival.token);
    }
    return received.size();
  }

  /// If the deadline passes, the report lists the open jobs of `applications`.
  bool await(std::string work, const std::vector<Application*>& applications, const auto& done) {
    stage_.journal.note("sim", "waiting for " + work);
    Deadline deadline{std::move(work), stage_.world.now(), patience_.total()};
    // Work of a size that the plan does not tell gets the bound again while it gets on: by a round
    // of a deployment's workloads, by a wait for its timers, or by an MQTT backlog's message for
    // each second.
    for (bool gets_on = true; gets_on;) {
      const std::uint64_t rounds = stage_.rollout.rounds;
      const std::uint64_t receipts = first_receipts();
      const Duration timers_end = stage_.rollout.timers_end;
      deadline.began = stage_.world.now();
      deadline.met =
          wait_patiently(stage_, done, patience_.for_work,
                         patience_.for_timers + std::max(timers_end - deadline.began, Duration()));
      gets_on = !deadline.met &&
                (stage_.rollout.timers_end != timers_end || stage_.rollout.rounds != rounds ||
                 std::chrono::seconds(first_receipts() - receipts) >= deadline.bound);
    }
    for (const Application* application : applications) {
      std::ranges::move(application->describe_jobs(), std::back_inserter(deadline.open));
    }
    if (!stage_.rollout.unrest.empty()) deadline.open.push_back(stage_.rollout.unrest);
    return stage_.journal.evidence.deadlines.emplace_back(std::move(deadline)).met;
  }

  const Plan& plan_;
  // Declared before the stage, whose processes use them until it is destroyed.
  std::deque<Application> auditors_;
  Stage stage_;
  std::vector<Application*> readers_;
  Injector injector_;
  Patience patience_;
  std::vector<NodeId> catalog_;
  Minority minority_{stage_};
  int watches_ = 0;
};

std::optional<Failure> perform(Director& director) {
  const Running running(director.stage());
  try {
    director.perform();
    Stage& stage = director.stage();
    for (const Host& host : stage.world.hosts()) {
      stage.journal.evidence.closings[host.name()] = stage.world.fabric().closings(host.id());
    }
    if (stage.plan.has(Workload::subscribe))
      stage.journal.evidence.passages = stage.world.fabric().passages();
    record_clock_spread(stage);
    name_partitions(stage);
    stage.world.shut_down();
    // A fake may make its assertions as it is destroyed.
    stage.rollout.consumers.clear();
    stage.rollout.parts = {};
    return std::nullopt;
  } catch (const Failure& failure) {
    return failure;
  } catch (const AssertionFailure& assertion) {
    return Failure{"assertion", assertion.what()};
  } catch (const std::exception& exception) {
    Stage& stage = director.stage();
    const std::string_view host = stage.host_of(stage.step_here(Aim::none));
    return Failure{"exception", host.empty() ? exception.what()
                                             : fmt::format("In {}: {}", host, exception.what())};
  }
}

}  // namespace

RunResult run(const Plan& plan, Printer printer, reports::Recording* recording, Halt halt,
              Encounters* encounters) {
  if (recording != nullptr) printer = recording_printer(*recording, std::move(printer));
  RunResult result;
  Counts& counts = result.counts;
  auto director = std::make_unique<Director>(plan, std::move(printer), counts);
  Stage& stage = director->stage();
  stage.journal.recording = recording;
  stage.journal.encounters = encounters;
  stage.halt = std::move(halt);
  result.failure = perform(*director);
  if (result.failure) name_partitions(stage);
  if (stage.rollout.broken) result.failure = stage.rollout.broken;
  result.faults_without_effect = director->injector().without_effect();
  result.origin = stage.origin;
  result.marks = stage.rollout.marks;
  result.warnings = stage.rollout.redeliveries.warnings();

  result.trace_hash = stage.journal.hash();
  tally(stage, counts);
  const bool cut_short = result.failure.has_value();
  if (cut_short) {
    if (result.failure->event == 0) result.failure->event = counts.events;
    result.failure->proof.push_back(fmt::format(
        "{} the run ends, in event {}", format_time(stage.world.now()), result.failure->event));
  } else {
    *pulse = 0;
    result.failure = run_checks(stage.journal.evidence, counts.checks, &counts.live_publishes);
    if (result.failure) name_partitions_in(stage, *result.failure);
    if (!result.failure) result.failure = check_path(plan, director->injector(), result);
  }
  if (result.failure) add_logged_lines(stage, *result.failure);
  if (recording != nullptr) complete_recording(stage, director->injector(), result.failure);
  if (cut_short) static_cast<void>(director.release());
  return result;
}

}  // namespace weir::sim
