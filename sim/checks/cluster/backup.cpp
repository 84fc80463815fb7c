// A restored node holds the cluster as it was at one moment of the backup. That moment is no
// earlier than the backup's start, nor than the call of any write that the node holds. Every write
// that was acknowledged before it is there. A job is in its queue or among the dead letters, and
// all that a handler sent is there if its position has passed its message.

#include <algorithm>
#include <set>
#include <tuple>

#include "sim/checks/checks.h"

namespace weir::sim {
namespace {

class BackupCheck {
 public:
  BackupCheck(const Case& run, Judge& judge)
      : run_(run),
        judge_(judge),
        backup_(run.evidence.backup),
        data_(*backup_.restored),
        cut_(backup_.began) {}

  void check() {
    find_cut();
    for (const PartitionLedger& partition : run_.ledger.partitions) {
      if (!existed_throughout(partition)) continue;
      partition.is_queue() ? check_queue(partition) : check_stream(partition);
    }
    check_commands();
    check_events();
    check_positions();
    check_front_ends();
  }

 private:
  [[nodiscard]] bool existed_throughout(const PartitionLedger& partition) const {
    return std::ranges::all_of(
        partition.timeline->during(backup_.began, backup_.ended),
        [&partition](const Era& era) { return era.settings && era.life == partition.life; });
  }

  [[nodiscard]] bool holds(const PartitionName& name, const Acknowledged& publish) const {
    const auto is_it = [&publish](const StoredMessage& stored) {
      return stored.offset == publish.stored.offset && same_data(stored.message, *publish.message);
    };
    if (const auto queue = data_.queues.find(name.stream); queue != data_.queues.end()) {
      return std::ranges::any_of(queue->second.delivered, is_it);
    }
    const auto stream = data_.streams.find(name);
    if (stream == data_.streams.end()) return false;
    const auto& [earliest, messages] = stream->second;
    const Offset offset = publish.stored.offset;
    return offset >= earliest && offset < earliest + messages.size() &&
           is_it(messages[offset - earliest]);
  }

  [[nodiscard]] bool holds(const RegisterName& target, Token token) const {
    const auto trail = data_.trails.find(target);
    return trail != data_.trails.end() && std::ranges::count(trail->second, token) > 0;
  }

  [[nodiscard]] bool holds_event(Offset index) const {
    const auto log = data_.streams.find({{kStateNamespace, "$event"}});
    return log != data_.streams.end() && index.value < log->second.messages.size();
  }

  /// A directory may hold a write that was lost later, and whose place went to a later call.
  void note_held(Moment invoked, const Operation* operation) {
    if (invoked <= cut_ || invoked > backup_.ended) return;
    cut_ = invoked;
    latest_ = operation;
  }

  void find_cut() {
    for (const PartitionLedger& partition : run_.ledger.partitions) {
      if (!existed_throughout(partition)) continue;
      for (const Acknowledged& publish : partition.acknowledged) {
        if (publish.operation->invoked > cut_ && !publish.stored.replayed &&
            holds(partition.name, publish)) {
          note_held(publish.operation->invoked, publish.operation);
        }
      }
    }
    for (const auto& [target, trail] : data_.trails) {
      for (const Token token : trail) {
        const Attempts& runs = run_.command_index.possible_runs(token);
        if (!runs.empty()) note_held(runs.front().operation->invoked, runs.front().operation);
      }
    }
    for (const Submission& sent : run_.evidence.tracking.submissions) {
      if (sent.index && holds_event(*sent.index)) note_held(sent.invoked, nullptr);
    }
  }

  [[nodiscard]] std::string_view before() const {
    return cut_ == backup_.began ? "before the backup began"
                                 : "before the call of another write that the backup holds";
  }

  void check_stream(const PartitionLedger& partition) {
    const auto held = data_.streams.find(partition.name);
    judge_.expect(held != data_.streams.end(), {}, "The backup lacks {}.", partition.name);
    const bool trimmed =
        std::ranges::any_of(partition.settings({}, backup_.ended), [](const DestinationPlan* plan) {
          return plan->options.retention != Duration() || plan->options.max_bytes != 0;
        });
    for (const Acknowledged& publish : partition.acknowledged) {
      if (publish.operation->completed > cut_) continue;
      judge_.expect(holds(partition.name, publish) ||
                        (trimmed && publish.stored.offset < held->second.earliest),
                    {publish.operation, latest_},
                    "The backup of {} lacks {}, which was acknowledged {}.", partition.name,
                    token_of(*publish.message), before());
    }
  }

  /// Whether its own rules, or its deletion, may have removed messages from the destination.
  [[nodiscard]] bool discards(const PartitionLedger& partition) const {
    // `check_stream` judges whether a stream was right to be trimmed.
    const auto stream = data_.streams.find(partition.name);
    if (stream != data_.streams.end() && stream->second.earliest > Offset(0)) return true;
    const auto drops = [](const DestinationPlan* plan) {
      return plan->queue && plan->queue->max_messages != 0 &&
             plan->queue->when_full == WhenFull::drop_oldest;
    };
    const auto purges = [&](const Operation& operation) {
      const auto* purge = std::get_if<call::Purge>(&operation.call);
      return purge != nullptr && purge->queue == partition.name.stream &&
             operation.invoked < backup_.ended;
    };
    const std::vector<Era>& eras = partition.timeline->eras;
    const bool deleted = std::any_of(eras.begin() + 1, eras.end(), [this](const Era& era) {
      return !era.settings && era.asked < backup_.ended;
    });
    return deleted || std::ranges::any_of(partition.settings({}, backup_.ended), drops) ||
           (partition.is_queue() && std::ranges::any_of(run_.evidence.history, purges));
  }

  /// The same for the queue, and for wherever its dead letters may have gone.
  [[nodiscard]] bool may_lose_jobs(const PartitionLedger& queue) const {
    const auto gives_up = [](const DestinationPlan* plan) {
      return plan->queue->max_deliveries != 0;
    };
    const auto takes_letters = [](const DestinationPlan* plan) {
      return std::ranges::any_of(plan->options.bindings,
                                 [](const std::string& filter) { return filter.starts_with('$'); });
    };
    const auto loses_letters = [&](const PartitionLedger& other) {
      return other.name.stream.namespace_name == queue.name.stream.namespace_name &&
             std::ranges::any_of(other.settings({}, backup_.ended), takes_letters) &&
             discards(other);
    };
    return discards(queue) || (std::ranges::any_of(queue.settings({}, backup_.ended), gives_up) &&
                               std::ranges::any_of(run_.ledger.partitions, loses_letters));
  }

  /// The tokens that the backup has in this queue or as dead letters, or that a worker was done
  /// with.
  [[nodiscard]] std::set<std::string_view> accounted_for(const StreamName& queue) const {
    std::set<std::string_view> tokens;
    const auto add = [&](const StreamName& lease_owner,
                         const std::vector<StoredMessage>& messages) {
      for (const StoredMessage& stored : messages) {
        if (lease_owner == queue || is_dead_letter(stored.message)) {
          tokens.insert(token_of(stored.message));
        }
      }
    };
    for (const auto& [name, held] : data_.queues) add(name, held.delivered);
    for (const auto& [name, held] : data_.streams) add(name.stream, held.messages);
    for (const Operation& operation : run_.evidence.history) {
      const auto* settle = std::get_if<call::Settle>(&operation.call);
      if (settle != nullptr && settle->reply == Reply::ack && operation.invoked < backup_.ended &&
          (settle->queue == queue || is_dead_letter(settle->delivery.message))) {
        tokens.insert(token_of(settle->delivery.message));
      }
    }
    return tokens;
  }

  void check_queue(const PartitionLedger& queue) {
    const StreamName& name = queue.name.stream;
    judge_.expect(data_.queues.contains(name), {}, "The backup lacks {}.", name);
    if (may_lose_jobs(queue)) return;
    std::set<std::string_view> known = accounted_for(name);
    // Nobody can see which messages these are.
    std::uint64_t parked = 0;
    for (const auto& [other, held] : data_.queues) parked += held.parked;
    std::uint64_t unseen = 0;
    for (const Acknowledged& publish : queue.acknowledged) {
      if (publish.operation->completed > cut_) continue;
      if (known.insert(token_of(*publish.message)).second) ++unseen;
      judge_.expect(unseen <= parked, {publish.operation, latest_},
                    "The backup has {} neither in {} nor as a dead letter, though it was "
                    "acknowledged {}.",
                    token_of(*publish.message), name, before());
    }
  }

  void check_commands() {
    for (const auto& [target, attempts] : run_.command_index.by_register) {
      for (const Attempt& attempt : attempts) {
        if (attempt.receipt == nullptr || !attempt.receipt->applied ||
            attempt.operation->completed > cut_) {
          continue;
        }
        const Token token = attempt.instruction->token;
        judge_.expect(holds(target, token), {attempt.operation, latest_},
                      "The backup of {} lacks the write of {}, which was acknowledged {}.", target,
                      token, before());
      }
    }
  }

  void check_events() {
    for (const Submission& sent : run_.evidence.tracking.submissions) {
      if (!sent.index || sent.completed > cut_) continue;
      judge_.expect(holds_event(*sent.index), {latest_},
                    "The backup lacks the event {}, which was acknowledged {}.", sent.token,
                    before());
    }
  }

  void check_positions() {
    const TrackingRecord& record = run_.evidence.tracking;
    std::set<std::tuple<std::string_view, Offset, Sink>> sent;
    for (const Effect& effect : data_.effects) {
      if (const Handling* author = record.find(effect.author)) {
        sent.emplace(author->consumer, author->index, effect.sink);
      }
    }
    std::map<std::pair<std::string_view, Offset>, const Handling*> done;
    for (const Handling& handling : record.handlings) {
      if (handling.ended < backup_.ended) done[{handling.consumer, handling.index}] = &handling;
    }
    for (const auto& [consumer, positions] : data_.positions) {
      for (const Input& input : record.inputs_of(record.consumers.at(consumer).feed)) {
        if (input.index >= positions.at(input.segment)) continue;
        const auto handled = done.find({consumer, input.index});
        judge_.expect(handled != done.end(), {},
                      "In the backup the position of {} has passed {}, which was not handled.",
                      consumer, input.token);
        for (const Sink sink : handled->second->owed) {
          judge_.expect(sent.contains({consumer, input.index, sink}), {},
                        "In the backup the position has passed {}, whose {} effect is missing.",
                        *handled->second, name(sink));
        }
      }
    }
  }

  void check_front_ends() {
    std::set<std::string_view> logged;
    if (const auto log = data_.streams.find({{kStateNamespace, kDeviceStream}});
        log != data_.streams.end()) {
      for (const StoredMessage& each : log->second.messages) logged.insert(token_of(each.message));
    }
    for (const std::string& token : backup_.mqtt_tokens) {
      judge_.expect(logged.contains(token), {},
                    "The backup lacks the MQTT publish {}, which was acknowledged before it began.",
                    token);
    }
    const std::deque<KafkaSend>& sends = run_.evidence.kafka.sends;
    for (const auto& [stream, records] : data_.records) {
      std::set<std::size_t> held;
      for (const KafkaSight& each : records) held.insert(each.send);
      for (std::size_t send = 0; send < sends.size(); ++send) {
        if (sends[send].acknowledged > cut_) continue;
        judge_.expect(held.contains(send), {latest_},
                      "The backup of {} lacks Kafka's record {}, which was acknowledged {}.",
                      stream, send, before());
      }
    }
  }

  const Case& run_;
  Judge& judge_;
  const BackupRecord& backup_;
  const RestoredData& data_;
  /// The cut is no earlier than this.
  Moment cut_;
  /// The write that shows that, if the history has it.
  const Operation* latest_ = nullptr;
};

}  // namespace

void check_backup(const Case& run, Judge& judge) {
  if (run.evidence.backup.restored) BackupCheck(run, judge).check();
}

}  // namespace weir::sim
