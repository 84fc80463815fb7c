#pragma once

// What the clients asked, and what they were told.

#include <compare>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "sim/checks/instruction.h"
#include "sim/plan/names.h"
#include "weir/client.h"

namespace weir::sim {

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
struct CreateStream {
  StreamName stream;
  StreamInfo answer{};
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

}  // namespace call

using Call =
    std::variant<call::Publish, call::Fetch, call::Offsets, call::OffsetAt, call::Receipt,
                 call::CreateStream, call::BeginHandoff, call::AwaitHandoff, call::AbortHandoff,
                 call::Execute, call::Query, call::Trail, call::CommandReceipt, call::CreateState,
                 call::UpgradeState, call::RetireVersion, call::ChangeNode, call::GetStatus>;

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
};

/// In the order of invocation.
using History = std::deque<Operation>;

/// Tells a message's data from all other data in the run: the payload up to its first colon or, if
/// it has no payload, its first header.
std::string_view token_of(const Message& message);

std::string describe(const PartitionName& partition);
std::string describe(const RegisterName& target);
std::string describe_call(const Operation& operation);
std::string describe_result(const Operation& operation);
/// Its times, task, call and result, on one line.
std::string describe(const Operation& operation);

}  // namespace weir::sim
