#pragma once

// What the command line can ask for, and the function that does each.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "cli/commands/mqtt/commands.h"
#include "cli/commands/timers/commands.h"
#include "cli/output/format.h"
#include "server/terminal/console.h"
#include "weir/client.h"

namespace weir::cli {

using server::conclude;
using server::ExitStatus;
using server::flush_output;
using server::print;
using server::print_error;
using server::print_notice;
using server::print_warning;
using server::Progress;

struct Status {};
struct CreateStream {
  StreamOptions options;
};
struct ListStreams {};
struct DescribeStream {
  std::string name;
};
struct UpdateStream {
  std::string name;
  StreamUpdate update;
};
struct TrimStream {
  std::string name;
  ResetPoint before = Edge::start;
  std::optional<std::uint32_t> partition;
};
struct DeleteStream {
  std::string name;
};

struct CreateQueue {
  QueueOptions options;
};
struct ListQueues {};
struct DescribeQueue {
  std::string name;
};
struct UpdateQueue {
  std::string name;
  QueueUpdate update;
};
struct DeleteQueue {
  std::string name;
};
struct PeekQueue {
  std::string name;
  std::uint32_t count = 10;
  bool only_parked = false;
};
struct RedriveQueue {
  std::string name;
  std::optional<std::string> from;
};
struct PurgeQueue {
  std::string name;
};

struct Bind {
  std::string name;
  std::string filter;
};
struct Unbind : Bind {};

struct Publish {
  Message message;
  std::optional<std::string> file;
  bool lines = false;
  std::optional<std::string> type;
  TimerFlags timer;
};

struct Bench {
  std::string topic;
  traffic::Shape shape{.in_flight = 256};
};

struct Read {
  std::string stream;
  std::optional<std::uint32_t> partition;
  ResetPoint from = Edge::start;
  std::optional<std::uint64_t> count;
  bool follow = false;
  std::optional<std::string> consumer;
};

struct ListConsumers {
  std::optional<std::string> stream;
};
struct NamedConsumer {
  std::string stream;
  std::string name;
};
struct DescribeConsumer : NamedConsumer {};
struct ResetConsumer : NamedConsumer {
  ResetPoint to = Edge::start;
  std::optional<std::uint32_t> partition;
};
struct DeleteConsumer : NamedConsumer {};

struct Take {
  std::string queue;
  std::uint64_t count = 1;
  bool follow = false;
  /// How long to wait for each message. Absent means for ever.
  std::optional<Duration> wait;
  std::uint32_t prefetch = 1000;
  bool no_ack = false;
  std::optional<std::string> exec;
  /// Set once the command line has been read.
  std::optional<Duration> retry_delay;
};

struct Subscribe {
  SubscribeOptions options;
  std::optional<std::uint64_t> count;
};

struct Handoff {
  std::string stream;
  std::uint32_t partition = 0;
  std::vector<NodeId> to;
  bool abort = false;
};

struct CreateState {
  StateOptions options;
};
struct ListStates {};
struct DescribeState {
  std::string name;
};
struct ListStateKeys {
  std::string name;
  std::string prefix;
};
struct UpdateState {
  std::string name;
  StateUpdate update;
};
struct DeleteState {
  std::string name;
};
struct UpgradeState {
  std::string name;
  std::optional<std::uint32_t> version;
  bool retire = false;
};
struct Execute {
  StateRequest request;
};
struct Query {
  StateRequest request;
};

struct ChangeNode {
  enum class Change : std::uint8_t { add, drain, remove };

  Change change = Change::add;
  NodeId node;
  std::string address;
  bool no_wait = false;
};

/// `user add`, and `user import`, whose flags apply to each user of its file.
struct AddUser {
  /// A grant with an empty namespace is for the user's home.
  User user;
  std::optional<std::string> password_file;
  bool no_password = false;
  bool generate_password = false;
  bool admin = false;
  /// Only for `user import`.
  std::optional<std::string> file;
  bool regenerate = false;
};
struct RemoveUser {
  std::string name;
};
struct ListUsers {};

struct Backup {
  std::string directory;
};
struct Restore {
  std::vector<std::string> sources;
  /// Absent if the sources are only to be checked.
  std::optional<std::string> data;
  NodeId node{1};
  bool allow_empty = false;
  bool allow_stale = false;
  bool json = false;
};

struct Salvage {
  std::string directory;
  bool no_other_copy = false;
  bool json = false;
};

struct Verify {
  std::string directory;
  bool json = false;
};

/// A command that works through a client.
struct Request {
  std::variant<Status, CreateStream, ListStreams, DescribeStream, UpdateStream, TrimStream,
               DeleteStream, CreateQueue, ListQueues, DescribeQueue, UpdateQueue, DeleteQueue,
               PeekQueue, PurgeQueue, Bind, Unbind, Publish, Read, Take, Subscribe, Handoff,
               CreateState, ListStates, DescribeState, ListStateKeys, UpdateState, DeleteState,
               UpgradeState, Execute, Query, ChangeNode, AddUser, RemoveUser, ListUsers,
               ListConsumers, DescribeConsumer, ResetConsumer, DeleteConsumer, Backup, Bench,
               ListMqttSessions, DescribeMqttSession, DisconnectMqttSession, DeleteMqttSessions,
               ListRetained, UpdateMqtt, RedriveQueue, ListTimers, MoveTimer, CancelTimer,
               SendRequest, ListErrors, RetryError, TraceSaga>
      command;
  ClientOptions client;
  bool json = false;
};

/// An `ExitStatus` means that there is nothing to run: help, the version or a usage error has been
/// printed.
std::variant<ExitStatus, Verify, Salvage, Restore, Request> parse_command_line(int argc,
                                                                               char** argv);

struct Context {
  Client& client;
  const Format& format;
  Duration timeout;
  const ClientOptions& options;

  /// How long one request may wait at a node for a message.
  [[nodiscard]] Duration long_poll() const {
    return std::min<Duration>(std::chrono::seconds(5), timeout / 2);
  }
};

/// Warns that the nodes in `behind`, if any, have not confirmed `what`.
void warn_of_nodes(const std::vector<NodeId>& behind, std::string_view what);
/// Prints the outcome of a change to a destination.
Result<void> report_change(const std::string& name, const Result<Spread>& spread,
                           const Context& context);

Result<void> run(const Status& command, const Context& context);
Result<void> run(const CreateStream& command, const Context& context);
Result<void> run(const ListStreams& command, const Context& context);
Result<void> run(const DescribeStream& command, const Context& context);
Result<void> run(const UpdateStream& command, const Context& context);
Result<void> run(const TrimStream& command, const Context& context);
Result<void> run(const DeleteStream& command, const Context& context);
Result<void> run(const CreateQueue& command, const Context& context);
Result<void> run(const ListQueues& command, const Context& context);
Result<void> run(const DescribeQueue& command, const Context& context);
Result<void> run(const UpdateQueue& command, const Context& context);
Result<void> run(const DeleteQueue& command, const Context& context);
Result<void> run(const PeekQueue& command, const Context& context);
Result<void> run(const PurgeQueue& command, const Context& context);
Result<void> run(const Bind& command, const Context& context);
Result<void> run(const Unbind& command, const Context& context);
Result<void> run(const Publish& command, const Context& context);
Result<void> run(const Bench& command, const Context& context);
Result<void> run(const Read& command, const Context& context);
Result<void> run(const ListConsumers& command, const Context& context);
Result<void> run(const DescribeConsumer& command, const Context& context);
Result<void> run(const ResetConsumer& command, const Context& context);
Result<void> run(const DeleteConsumer& command, const Context& context);
Result<void> run(const Take& command, const Context& context);
Result<void> run(const Subscribe& command, const Context& context);
Result<void> run(const Handoff& command, const Context& context);
Result<void> run(const CreateState& command, const Context& context);
Result<void> run(const ListStates& command, const Context& context);
Result<void> run(const DescribeState& command, const Context& context);
Result<void> run(const ListStateKeys& command, const Context& context);
Result<void> run(const UpdateState& command, const Context& context);
Result<void> run(const DeleteState& command, const Context& context);
Result<void> run(const UpgradeState& command, const Context& context);
Result<void> run(const Execute& command, const Context& context);
Result<void> run(const Query& command, const Context& context);
Result<void> run(const ListMqttSessions& command, const Context& context);
Result<void> run(const DescribeMqttSession& command, const Context& context);
Result<void> run(const DisconnectMqttSession& command, const Context& context);
Result<void> run(const DeleteMqttSessions& command, const Context& context);
Result<void> run(const ListRetained& command, const Context& context);
Result<void> run(const UpdateMqtt& command, const Context& context);
Result<void> run(const RedriveQueue& command, const Context& context);
Result<void> run(const ListTimers& command, const Context& context);
Result<void> run(const MoveTimer& command, const Context& context);
Result<void> run(const CancelTimer& command, const Context& context);
Result<void> run(const SendRequest& command, const Context& context);
Result<void> run(const ListErrors& command, const Context& context);
Result<void> run(const RetryError& command, const Context& context);
Result<void> run(const TraceSaga& command, const Context& context);
Result<void> run(const ChangeNode& command, const Context& context);
Result<void> run(const AddUser& command, const Context& context);
Result<void> run(const RemoveUser& command, const Context& context);
Result<void> run(const ListUsers& command, const Context& context);
Result<void> run(const Backup& command, const Context& context);

Result<void> run(const Verify& command);
Result<void> run(const Salvage& command);
Result<void> run(const Restore& command);

}  // namespace weir::cli
