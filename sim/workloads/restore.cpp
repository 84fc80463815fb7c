#include "sim/workloads/restore.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <set>

#include "core/base/assert.h"
#include "core/node/backup/restore.h"
#include "core/node/disk/data_directory.h"
#include "sim/kafka/notes.h"
#include "sim/workloads/commands.h"
#include "sim/workloads/handlers.h"
#include "sim/workloads/registers.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

constexpr const char* kRestoredAddress = "restored:7420";

[[noreturn]] void fail_restore(std::string what, const Error& why) {
  throw Failure{"backup", std::move(what), {why.message}};
}

/// Reads all of one namespace. No fault touches the node any more, so every call must succeed.
class RestoredReader {
 public:
  RestoredReader(const Stage& stage, Process& process, const std::string& namespace_name,
                 RestoredData& data)
      : stage_(stage),
        process_(process),
        namespace_(namespace_name),
        client_(process.environment(),
                {.servers = {kRestoredAddress}, .namespace_name = namespace_name}),
        data_(data) {}

  void read() {
    const std::vector<StreamInfo> streams = must(client_.streams());
    // The queues first, as their dead letters may still be on the way to streams.
    drain_queues(streams);
    for (const StreamInfo& stream : streams) read_stream(stream.options.name);
    if (namespace_ != kStateNamespace) return;
    read_registers();
    if (!stage_.plan.consumers.empty()) read_tracking();
    if (!stage_.plan.has_kafka()) return;
    for (const char* stream : {kKafkaTopic, kKafkaCopies}) collect_records(stream);
  }

 private:
  template <class T>
  static T must(Result<T> result) {
    if (!result) fail_restore("The restored node cannot be read.", result.error());
    return std::move(*result);
  }

  void drain_queues(const std::vector<StreamInfo>& streams) {
    const std::vector<QueueInfo> queues = must(client_.queues());
    const auto has_taker = [&](const std::string& queue) {
      const auto takes = [&queue](const auto& other) {
        return other.options.name != queue && matches_any(other.options.bindings, "$dead/" + queue);
      };
      return std::ranges::any_of(streams, takes) || std::ranges::any_of(queues, takes);
    };
    // Dead letters pass from one queue to another, so all must be seen at rest together.
    std::map<std::string, QueueCounts> looks;
    for (bool at_rest = false; !at_rest;) {
      at_rest = true;
      for (const QueueInfo& queue : queues) {
        const std::string& name = queue.options.name;
        const QueueCounts counts = must(client_.queue_counts(name));
        data_.queues[{namespace_, name}].parked = counts.parked;
        const bool waits =
            counts.leased + counts.delayed > 0 || (counts.parked > 0 && has_taker(name));
        if (counts.ready > 0) {
          take_all(name);
        } else if (waits) {
          process_.sleep(500ms);
        }
        at_rest &= std::exchange(looks[name], counts) == counts && counts.ready == 0 && !waits;
      }
    }
  }

  void take_all(const std::string& queue) {
    constexpr std::uint32_t kPrefetch = 1000;
    Worker worker = must(client_.worker({.queue = queue, .prefetch = kPrefetch}));
    std::vector<Future<Result<void>>> acknowledgements;
    for (Delivery& delivery : must(worker.take(kPrefetch).get())) {
      acknowledgements.push_back(worker.ack(delivery));
      data_.queues[{namespace_, queue}].delivered.push_back(std::move(delivery));
    }
    // An acknowledgement that comes too late only brings its message back.
    for (Future<Result<void>>& each : acknowledgements) static_cast<void>(each.get());
  }

  void read_stream(const std::string& name) {
    for (const PartitionInfo& partition : must(client_.stream(name)).partitions) {
      data_.streams[{{namespace_, name}, partition.index}] = read_partition(name, partition.index);
    }
  }

  RestoredData::Partition read_partition(const std::string& stream, std::uint32_t index) {
    const OffsetRange range = must(client_.offsets(stream, index));
    RestoredData::Partition held{range.earliest};
    for (Offset next = range.earliest; next < range.next;
         next = held.earliest + held.messages.size()) {
      auto fetched = client_.fetch({.stream = stream, .partition = index, .from = next}).get();
      if (const auto earliest = fetched ? std::nullopt : earliest_named_by(fetched.error())) {
        held = {*earliest};
      } else {
        std::ranges::move(must(std::move(fetched)), std::back_inserter(held.messages));
      }
    }
    return held;
  }

  std::string trail_of(const RegisterName& target) {
    return must(client_.query({target.state, "trail " + target.key, target.key}).get());
  }

  void read_registers() {
    for (const RegisterName& target : registers_of(stage_, namespace_)) {
      std::vector<Token>& trail = data_.trails[target];
      const std::string text = trail_of(target);
      for (std::size_t at = 0, blank = text.find(' '); blank != std::string::npos;
           at = blank + 1, blank = text.find(' ', at)) {
        trail.push_back(parse_token(text.substr(at, blank - at)).value_or(Token()));
      }
    }
  }

  void read_tracking() {
    for (const std::string_view log : kLogStreams) {
      if (!data_.streams.contains({{namespace_, std::string(log)}})) read_stream(std::string(log));
      for (const ConsumerInfo& consumer : must(client_.consumers(std::string(log)))) {
        // The others are parked, and have no handlers.
        if (stage_.journal.evidence.tracking.consumers.contains(consumer.name))
          data_.positions[consumer.name] = consumer.positions;
      }
    }
    for (const Sink sink : {Sink::event, Sink::command, Sink::result, Sink::error}) {
      const PartitionName log{{namespace_, fmt::format("${}", name(sink))}};
      for (const StoredMessage& stored : data_.streams.at(log).messages) {
        const std::vector<HandlingId> named = handlings_in(stored.message.payload.value_or(""));
        if (!named.empty()) data_.effects.push_back({sink, named.front()});
      }
    }
    if (stage_.states.empty()) return;
    std::set<RegisterName> targets;
    for (const Submission& sent : stage_.journal.evidence.tracking.submissions) {
      targets.insert(register_for(stage_.plan, sent.key));
    }
    for (const RegisterName& target : targets) {
      for (const HandlingId author : handlings_in(trail_of(target))) {
        data_.effects.push_back({Sink::state, author});
      }
    }
  }

  void collect_records(const std::string& stream) {
    std::vector<KafkaSight>& records = data_.records[stream];
    for (const auto& [partition, held] : data_.streams) {
      if (partition.stream != StreamName{namespace_, stream}) continue;
      for (const StoredMessage& stored : held.messages)
        records.push_back(sight_of(stored, static_cast<std::int32_t>(partition.index)));
    }
  }

  const Stage& stage_;
  Process& process_;
  std::string namespace_;
  Client client_;
  RestoredData& data_;
};

/// The sources of a restore, its target, and a client.
class RestoreSite {
 public:
  explicit RestoreSite(Stage& stage)
      : stage_(stage), rng_(stage.world.rng("restore")), world_(rng_.next()) {
    for (const BackupRecord::Directory& files : stage.journal.evidence.backup.sources) {
      Host& host = world_.add_host(fmt::format("source{}", options_.sources.size() + 1));
      for (const auto& [name, bytes] : files) {
        const Result<void> written = host.drive().write(name, 0, bytes);
        WEIR_ASSERT(written.has_value());
      }
      options_.sources.push_back({host.name()});
      sources_.push_back(&host);
    }
  }

  /// False if the sources are nodes' directories, and the restore says that they are too few.
  bool restore() {
    if (rng_.percent(30)) {
      run_restore(rng_.between({}, 40ms));
      target_.cut_power(static_cast<std::uint32_t>(rng_.below(101)));
      // A node starts from any directory that has an identity file, so such a directory must be
      // complete.
      if (!target_.drive().cached(node::kIdentityFile).empty()) return true;
      target_.drive().wipe();
    }
    run_restore(1min);
    target_.cut_power(0);
    if (!outcome_) throw Failure{"backup", "The restore did not end."};
    if (*outcome_) return true;
    const Error& why = outcome_->error();
    stage_.journal.note("sim", "the restore is refused: " + why.message);
    if (!stage_.plan.backup_nodes.empty() && why.code == ErrorCode::not_found) return false;
    fail_restore("The restore failed.", why);
  }

  RestoredData read() {
    start_node();
    Host& host = world_.add_host("reader");
    if (stage_.plan.secured) world_.fabric().certify(host.id(), "operator");
    Process& process = host.spawn();
    for (const Application& administrator : stage_.administrators) {
      process.start([this, &process, &administrator] {
        RestoredReader(stage_, process, administrator.namespace_name(), data_).read();
      });
    }
    if (!world_.run_until([&process] { return process.tasks() == 0; }, 2min)) {
      throw Failure{"backup", "The restored node's queues and streams were not read in time."};
    }
    return std::move(data_);
  }

 private:
  void run_restore(Duration patience) {
    outcome_.reset();
    for (std::size_t index = 0; index < sources_.size(); ++index) {
      options_.sources[index].disk = &sources_[index]->spawn().disk();
    }
    Process& process = target_.spawn();
    options_.target = &process.disk();
    process.make<std::shared_ptr<void>>(backup::restore(
        process.environment(), options_,
        [this](Result<backup::Restoration> result) { outcome_ = std::move(result); }));
    world_.run_until([this] { return outcome_.has_value(); }, patience);
    for (Host* source : sources_) source->crash();
  }

  void start_node() {
    node::NodeConfig config{.listen = kRestoredAddress, .programs = stage_.rollout.programs()};
    std::ranges::copy(scenarios::register_programs(), std::back_inserter(config.programs));
    node::Node::Events events;
    events.failed = [this](const Error& why) {
      world_.after({}, [why] { fail_restore("The restored node stopped.", why); });
    };
    Process& process = target_.spawn();
    process.make<node::Node>(process.environment(), process.disk(), config, trace::Tracer(),
                             std::move(events));
  }

  Stage& stage_;
  Rng rng_;
  backup::RestoreOptions options_;
  std::optional<Result<backup::Restoration>> outcome_;
  RestoredData data_;
  // Declared after all that its processes use.
  World world_;
  Host& target_ = world_.add_host("restored");
  std::vector<Host*> sources_;
};

}  // namespace

void restore_backup(Stage& stage) {
  BackupRecord& record = stage.journal.evidence.backup;
  if (record.sources.empty()) return;
  RestoreSite site(stage);
  if (!site.restore()) return;
  // Chance would seldom pick a sole directory that lacks a write, so the refusal is checked itself.
  const Plan& plan = stage.plan;
  if (!plan.backup_nodes.empty() && record.sources.size() == 1 && plan.nodes >= 3 &&
      !plan.has(FaultKind::membership)) {
    throw Failure{
        "backup",
        "A restore took one directory of three or more, and did not say that it is too few."};
  }
  record.restored = site.read();
}

}  // namespace weir::sim
