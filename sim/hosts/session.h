#pragma once

#include <map>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "sim/run/journal.h"
#include "weir/client.h"

namespace weir::sim {

inline constexpr Duration kRetryPause = std::chrono::milliseconds(200);

/// The workers and subscriptions of one process. They stay open when their task has ended.
struct Handles {
  std::map<Handle, Worker> workers;
  std::map<Handle, Subscription> subscriptions;
};

/// One task's use of a `Client`. Every call and its result go into the history.
class Session {
 public:
  struct PendingPublish {
    Operation* operation;
    Future<Result<Acknowledgement>> result;
  };

  struct PendingCommand {
    Operation* operation;
    Future<Execution> result;
  };

  struct PendingReply {
    Operation* operation;
    Future<Result<void>> result;
  };

  Session(Journal& journal, Process& process, Client& client, Handles& handles,
          std::string namespace_name, std::string task)
      : journal_(journal),
        process_(process),
        client_(client),
        handles_(handles),
        namespace_(std::move(namespace_name)),
        task_(std::move(task)) {}

  [[nodiscard]] const std::string& namespace_name() const { return namespace_; }
  [[nodiscard]] const std::string& task() const { return task_; }
  /// For calls that keep a record of their own.
  [[nodiscard]] Client& client() const { return client_; }
  /// For the pause in a poll or between tries, which may be longer while the world is idle.
  void sleep(Duration span) { process_.doze(span); }
  [[nodiscard]] Process& process() const { return process_; }
  /// Says what keeps the task from finishing, for the report if it never does.
  void note_obstacle(std::string what) { journal_.obstacles[task_] = std::move(what); }
  /// The last call that this task waited for.
  [[nodiscard]] const Operation& latest() const { return *latest_; }

  PendingPublish publish(Message message);
  Result<Acknowledgement> finish(PendingPublish& pending);

  Result<std::vector<StoredMessage>> fetch(const PartitionName& partition, Offset from,
                                           std::size_t max_bytes, Duration wait,
                                           std::optional<Handle> follows = std::nullopt);
  Result<OffsetRange> offsets(const PartitionName& partition);
  Result<Offset> offset_at(const PartitionName& partition, WallTime time);
  Result<std::optional<Stored>> receipt(const PartitionName& partition, const std::string& id);

  Result<Handle> open_worker(const StreamName& queue, std::uint32_t prefetch);
  Result<std::vector<Delivery>> take(Handle worker, std::uint32_t count, Duration wait);
  /// Only a nack has a delay.
  PendingReply reply(Handle worker, Reply reply, const Delivery& delivery, Duration delay = {});
  Result<void> finish(PendingReply& pending);
  /// Either calls `close` or just destroys it.
  void close_worker(Handle worker, bool politely);
  Result<std::vector<Delivery>> peek(const StreamName& queue, std::uint32_t count);
  Result<std::uint64_t> purge(const StreamName& queue);
  Result<QueueCounts> count(const StreamName& queue);

  Result<Handle> subscribe(const SubscribeOptions& options);
  Result<std::vector<Message>> receive(Handle subscription, Duration wait);
  void unsubscribe(Handle subscription);

  PendingCommand execute(Instruction command);
  Execution finish(PendingCommand& pending);
  /// `version` and `keyed` are as in an `Instruction`.
  Result<std::string> read(const RegisterName& target, std::uint32_t version, bool keyed);
  Result<std::string> trail(const RegisterName& target, std::uint32_t version);
  Result<std::optional<Receipt>> command_receipt(const RegisterName& target, const std::string& id);
  Result<KeyPage> keys(const std::string& state, const KeyRange& range);

  /// Each of these three also succeeds if an earlier try has done the work.
  Result<StateInfo> create_state(const StateOptions& options);
  Result<void> upgrade_state(const std::string& state);
  Result<void> retire_previous_version(const std::string& state);
  /// Adds, drains or removes it.
  Result<void> change_node(Change change, NodeId node);
  Result<ClusterStatus> status();

  /// These three also succeed if an earlier try has done the work. An unbind then does not know
  /// how far that has spread.
  Result<std::vector<PartitionInfo>> create(const DestinationPlan& destination);
  Result<void> erase(const DestinationPlan& destination);
  Result<std::optional<Spread>> unbind(const std::string& destination, const std::string& filter);
  Result<Spread> bind(const std::string& destination, const std::string& filter);
  /// Each sets that part of a stream or a queue to what `wanted` has.
  Result<Spread> set_bindings(const DestinationPlan& wanted);
  Result<Spread> set_limits(const DestinationPlan& wanted);
  Result<Spread> set_receipts(const DestinationPlan& wanted);

  Result<HandoffTicket> begin_handoff(const PartitionName& partition,
                                      const std::vector<NodeId>& to);
  Result<PartitionInfo> await_handoff(const HandoffTicket& ticket, const std::vector<NodeId>& to);
  Result<void> abort_handoff(const PartitionName& partition);

 private:
  [[nodiscard]] StateRequest request_for(const RegisterName& target, std::string body,
                                         std::uint32_t version, bool keyed) const;
  template <class Request>
  auto record(Request request, auto&& perform);
  template <class Request, class Answer>
  Result<Answer> complete(Operation& operation, Result<Answer> result);

  Journal& journal_;
  Process& process_;
  Client& client_;
  Handles& handles_;
  const Operation* latest_ = nullptr;
  std::string namespace_;
  std::string task_;
};

template <class Request, class Answer>
Result<Answer> Session::complete(Operation& operation, Result<Answer> result) {
  if constexpr (!std::is_void_v<Answer>) {
    if (result) std::get<Request>(operation.call).answer = *result;
  }
  latest_ = &operation;
  journal_.complete(operation, result ? std::nullopt : std::optional(result.error()));
  return result;
}

template <class Request>
auto Session::record(Request request, auto&& perform) {
  Operation& operation = journal_.invoke(task_, std::move(request));
  return complete<Request>(operation, perform());
}

/// Tries until it succeeds, so that a deadline can judge it.
auto persist(Session& session, auto&& attempt) {
  auto result = attempt();
  for (; !result; result = attempt()) {
    if constexpr (requires { result.error(); }) {
      session.note_obstacle("its last try failed: " + result.error().message);
    }
    session.sleep(kRetryPause);
  }
  return result;
}

}  // namespace weir::sim
