#pragma once

// What the clients asked, and what they were told.

#include <compare>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "sim/checks/state/instruction.h"
#include "sim/plan/names.h"
#include "sim/world/passage.h"
#include "weir/client.h"

namespace weir::sim {

/// Of a stream or a queue.
struct StreamName {
  std::string namespace_name;
  std::string name;

  friend auto operator<=>(const StreamName&, const StreamName&) = default;
};

struct PartitionName {
  StreamName stream;
  std::uint32_t index = 0;

  friend auto operator<=>(const PartitionName&, const PartitionName&) = default;
};

/// True time, and a count that orders what happens within one microsecond.
struct Moment {
  Duration time{};
  std::uint64_t order = 0;

  friend auto operator<=>(const Moment&, const Moment&) = default;
};
inline constexpr Moment kNever{Duration::max()};

/// A worker or a subscription: the number of the operation that opened it.
using Handle = Number<struct HandleTag>;

/// What a worker says of a delivery.
enum class Reply : std::uint8_t { ack, nack, extend, give_back };
constexpr auto names_of(Reply /*reply*/) { return words("ack", "nack", "extend", "give-back"); }

// Each call holds its arguments and then, once it has succeeded, its answer.
namespace call {

struct Publish {
  std::string namespace_name;
  Message message;
  Acknowledgement answer{};
};
struct Fetch {
  PartitionName partition;
  Offset from;
  std::vector<StoredMessage> answer{};
  /// The call of `offsets` whose stream it names, if it names one.
  std::optional<Handle> follows{};
};
struct Offsets {
  PartitionName partition;
  OffsetRange answer{};
};
struct OffsetAt {
  PartitionName partition;
  WallTime time;
  Offset answer{};
};
struct Receipt {
  PartitionName partition;
  std::string id;
  std::optional<Stored> answer{};
};
struct Create {
  StreamName destination;
  std::vector<PartitionInfo> answer{};
};
struct Delete {
  StreamName destination;
};
/// A bind, an unbind or an update. The checks learn what it did from the destination's timeline.
struct Alter {
  StreamName destination;
  std::string change;
  Spread answer{};
};
struct OpenWorker {
  StreamName queue;
  std::uint32_t prefetch = 1;
};
struct Take {
  StreamName queue;
  Handle worker;
  std::uint32_t count = 1;
  Duration wait{};
  std::vector<Delivery> answer{};
};
struct Settle {
  StreamName queue;
  Handle worker;
  Reply reply = Reply::ack;
  Delivery delivery;
  Duration delay{};
};
struct CloseWorker {
  Handle worker;
};
struct Peek {
  StreamName queue;
  std::uint32_t count = 1;
  std::vector<Delivery> answer{};
};
struct Purge {
  StreamName queue;
  std::uint64_t answer = 0;
};
struct Count {
  StreamName queue;
  QueueCounts answer{};
};
struct Subscribe {
  std::string namespace_name;
  SubscribeOptions options;
  Spread answer{};
  /// The answer came from one of these.
  std::vector<EndpointId> answered_by{};
};
struct Receive {
  Handle subscription;
  Duration wait{};
  std::vector<Message> answer{};
};
struct Unsubscribe {
  Handle subscription;
};
struct BeginHandoff {
  PartitionName partition;
  std::vector<NodeId> to;
  HandoffTicket answer{};
};
struct AwaitHandoff {
  PartitionName partition;
  HandoffId handoff;
  std::vector<NodeId> to;
  PartitionInfo answer{};
};
struct AbortHandoff {
  PartitionName partition;
};
struct Execute {
  Instruction instruction;
  Execution answer = Unknown{};
};
struct Query {
  RegisterName target;
  std::uint32_t version = 0;
  std::string answer{};
};
/// Asks for every token that the register has held.
struct Trail {
  RegisterName target;
  std::string answer{};
};
struct CommandReceipt {
  RegisterName target;
  std::string id;
  std::optional<weir::Receipt> answer{};
};
struct ListKeys {
  std::string state;
  KeyRange range;
  KeyPage answer{};
};
struct CreateState {
  std::string state;
  StateInfo answer{};
};
struct UpgradeState {
  std::string state;
};
struct RetireVersion {
  std::string state;
};
struct ChangeNode {
  Change change = Change::add;
  NodeId node;
};
struct GetStatus {
  ClusterStatus answer{};
};

/// Whether its answer is a list of messages with their offsets.
template <class T>
constexpr bool kReadsMessages =
    std::is_same_v<T, Fetch> || std::is_same_v<T, Take> || std::is_same_v<T, Peek>;

}  // namespace call

using Call = std::variant<call::Publish, call::Fetch, call::Offsets, call::OffsetAt, call::Receipt,
                          call::Create, call::Delete, call::Alter, call::OpenWorker, call::Take,
                          call::Settle, call::CloseWorker, call::Peek, call::Purge, call::Count,
                          call::Subscribe, call::Receive, call::Unsubscribe, call::BeginHandoff,
                          call::AwaitHandoff, call::AbortHandoff, call::Execute, call::Query,
                          call::Trail, call::CommandReceipt, call::CreateState, call::UpgradeState,
                          call::RetireVersion, call::ChangeNode, call::GetStatus, call::ListKeys>;

enum class Status : std::uint8_t { ok, failed, unknown };

struct Operation {
  std::uint64_t number = 0;
  /// The task that made it. One that starts again after a crash has a new name.
  std::string task;
  Call call;
  Moment invoked{};
  /// When the task took the result, which may be some time after it was ready.
  Moment completed = kNever;
  std::optional<Error> error{};

  [[nodiscard]] bool answered() const { return completed != kNever && !error; }
  /// The call, if it is of this type and was answered.
  template <class T>
  [[nodiscard]] const T* answered_as() const {
    return answered() ? std::get_if<T>(&call) : nullptr;
  }
  [[nodiscard]] Status status() const;
  /// The name of the `Client` that made it, and of that one's host.
  [[nodiscard]] std::string_view client() const;
  [[nodiscard]] std::string_view host() const;
};

/// In the order of invocation.
using History = std::deque<Operation>;

/// Tells a message's data from all other data in the run: the payload up to its first colon or, if
/// it has no payload, its first header.
std::string_view token_of(const Message& message);

/// Set for the error of a fetch from an offset that retention has removed.
std::optional<Offset> earliest_named_by(const Error& error);
/// Other tables and buffers can be full too.
bool says_queue_is_full(const Error& error);

std::string describe(const StreamName& destination);
std::string describe(const PartitionName& partition);
std::string describe(const RegisterName& target);
std::string describe_call(const Operation& operation);
std::string describe_result(const Operation& operation);
/// Its times, task, call and result, on one line.
std::string describe(const Operation& operation);

}  // namespace weir::sim
