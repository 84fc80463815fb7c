#pragma once

#include <string>
#include <vector>

#include "sim/run/journal.h"
#include "weir/client.h"

namespace weir::sim {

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

  Session(Journal& journal, Process& process, Client& client, std::string namespace_name,
          std::string task)
      : journal_(journal),
        process_(process),
        client_(client),
        namespace_(std::move(namespace_name)),
        task_(std::move(task)) {}

  [[nodiscard]] const std::string& namespace_name() const { return namespace_; }
  void sleep(Duration span) { process_.sleep(span); }

  PendingPublish publish(Message message);
  Result<Acknowledgement> finish(PendingPublish& pending);

  Result<std::vector<StoredMessage>> fetch(const PartitionName& partition, Offset from,
                                           std::size_t max_bytes, Duration wait);
  Result<OffsetRange> offsets(const PartitionName& partition);
  Result<Offset> offset_at(const PartitionName& partition, WallTime time);
  Result<std::optional<Stored>> receipt(const PartitionName& partition, const std::string& id);

  PendingCommand execute(Instruction command);
  Execution finish(PendingCommand& pending);
  /// `version` and `keyed` are as in an `Instruction`.
  Result<std::string> read(const RegisterName& target, std::uint32_t version, bool keyed);
  Result<std::string> trail(const RegisterName& target, std::uint32_t version);
  Result<std::optional<Receipt>> command_receipt(const RegisterName& target, const std::string& id);

  /// Each of these three also succeeds if an earlier try has done the work.
  Result<StateInfo> create_state(const StateOptions& options);
  Result<void> upgrade_state(const std::string& state);
  Result<void> retire_previous_version(const std::string& state);
  /// Adds, drains or removes it.
  Result<void> change_node(Change change, NodeId node);
  Result<ClusterStatus> status();

  /// If an earlier try has created it, gives that stream.
  Result<StreamInfo> create_stream(const StreamOptions& options);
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
  std::string namespace_;
  std::string task_;
};

}  // namespace weir::sim
