#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/ids.h"
#include "core/partition/outbox.h"
#include "core/storage/sideloader.h"
#include "core/storage/table/table.h"
#include "core/wire/protocol.h"
#include "core/wire/session_counts.h"
#include "core/wire/state.h"
#include "weir/queue.h"

namespace weir::partition {

enum class MachineKind : std::uint8_t {
  catalog,
  stream,
  state,
  queue,
  session_store,
  groups,
  schedule
};

struct TimerCounts {
  std::uint64_t pending = 0;
  /// Fired, and not yet stored by every destination.
  std::uint64_t undelivered = 0;
  std::uint64_t fired = 0;
};

/// How many stored messages a consumer has yet to pass.
struct ConsumerLag {
  std::string consumer;
  std::uint64_t messages = 0;
};

/// What a query needs before it can be answered.
enum class Readiness : std::uint8_t {
  settled,  ///< Nothing: no later command could change the answer.
  current,  ///< Proof that this replica has applied everything that is committed.
  timed,    ///< The same proof, by an entry that brings the partition's time up to date.
  empty,    ///< The same proof, but the query prefers to wait for more commands.
  offered,  ///< Nothing, but only one client can use the answer, so queries are woken in turn.
};

/// Other partitions recognise a repeat by the number that this machine gave it. A restored machine
/// skips this many numbers, so that nothing new is taken for a repeat.
inline constexpr std::uint64_t kNumbersSkippedAtRestore = 1'000'000'000'000;

/// What a program has done with one command.
struct Computation {
  /// Runs the program again, and returns whether the result is the same. The machine must still
  /// exist.
  std::function<bool()> repeat;
  /// The memory that `repeat` holds.
  std::size_t bytes = 0;
};

/// Gives what a run of messages would append to a machine's segments, if it and each run that was
/// given before were stored whole. The messages are slices of the run.
using Forecast = std::function<std::vector<storage::Piece>(const Bytes& run, WallTime stamp)>;

/// The state machine of a partition. Its state and its files follow from its commands alone, so
/// they are the same on every replica. The shell around the machine handles routes, receipts and
/// handoff.
class Machine : public Interface {
 public:
  /// Validates a client's command on the leader, before the command is logged.
  [[nodiscard]] virtual Result<void> admit(const Bytes& command,
                                           std::size_t max_message_bytes) const = 0;
  /// Whether a consumer's command brings messages, and so must wait while a disk is full.
  [[nodiscard]] virtual bool takes_space(const Bytes& /*command*/) const { return false; }
  /// Whether an admitted command is still for this machine, now that its turn has come. An error
  /// refuses it, and leaves no receipt.
  [[nodiscard]] virtual Result<void> accepts(const Bytes& /*command*/) const { return {}; }
  /// Whether its commands, but for consumers', are runs of messages.
  [[nodiscard]] virtual bool takes_runs() const { return false; }
  /// Starts from the present state. Null if it keeps no segments. A wrong forecast only costs time.
  [[nodiscard]] virtual Forecast forecast() const { return nullptr; }
  /// How many partitions its stream has, if it has learned that some were added. Otherwise zero.
  [[nodiscard]] virtual std::uint32_t partitions() const { return 0; }
  /// How many more messages it would take.
  [[nodiscard]] virtual std::uint64_t room() const {
    return std::numeric_limits<std::uint64_t>::max();
  }
  /// Null unless the machine keeps its records itself.
  [[nodiscard]] virtual Outbox* outbox() { return nullptr; }
  /// Gives up what a snapshot of version 1 held of other partitions' outboxes.
  virtual std::map<PartitionId, RecordNumber> take_old_letters() { return {}; }
  /// Looks up, with the table's reader, all that `apply` would. It may be called for commands that
  /// are not yet due, and changes nothing.
  virtual void fetch(const Bytes& /*command*/) {}
  /// Applies an accepted command. An error is a rejection, which leaves the state as it was.
  virtual Result<std::string> apply(const Bytes& command, WallTime stamp) = 0;
  /// Like `apply`, for a run of messages that must be taken whole or not at all.
  virtual Result<std::string> apply_whole(const Bytes& run, WallTime stamp) {
    return apply(run, stamp);
  }
  /// Like `apply`, for a write that has `wire::Write::topics`.
  virtual Result<std::string> apply_within(const Bytes& command, WallTime stamp,
                                           const std::vector<std::string>& /*topics*/) {
    return apply(command, stamp);
  }
  /// Names the encoding in which the command's sender expects its result. Zero if there is only
  /// one.
  [[nodiscard]] virtual std::uint32_t result_version(const Bytes& /*command*/) const { return 0; }
  /// Converts a kept result for the sender of `command`, if the machine can.
  virtual void convert_result(wire::Receipt& /*kept*/, const Bytes& /*command*/) const {}
  /// Whether `apply` runs an application's code, which may turn out not to be deterministic. The
  /// replicas then compare digests before each answer and each checkpoint.
  [[nodiscard]] virtual bool runs_program() const { return false; }
  /// From now on `apply` tells the observer of each call of an application's code.
  virtual void observe(const std::function<void(Computation)>& /*observer*/) {}
  /// Whether a rejection is remembered under the command's id. If not, a retry may succeed.
  [[nodiscard]] virtual bool rejects_for_good() const { return true; }
  /// Applies a command of the broker's own, which has no receipt and may be repeated.
  /// An error stops the node, which cannot apply what the others do.
  virtual Result<void> apply_internal(const Bytes& command) = 0;
  /// The revision of the `wire::ProgramBinding` or the `wire::Rules` that the machine follows.
  [[nodiscard]] virtual std::uint64_t revision() const { return 0; }
  /// How many messages the machine has ever stored.
  [[nodiscard]] virtual std::uint64_t messages() const { return 0; }
  /// How many messages wait for workers, and what became of the others. Empty if it has no workers.
  [[nodiscard]] virtual std::optional<QueueCounts> counts() const { return std::nullopt; }
  /// Empty if it has no sessions.
  [[nodiscard]] virtual std::optional<wire::SessionCounts> sessions() const { return std::nullopt; }
  /// Empty if it keeps no timers.
  [[nodiscard]] virtual std::optional<TimerCounts> timers() const { return std::nullopt; }
  /// Of the consumers that it has in memory.
  [[nodiscard]] virtual std::vector<ConsumerLag> lags() const { return {}; }
  /// The machine's name for an operator, such as its program's name and version.
  [[nodiscard]] virtual std::string describe() const { return "the broker's own code"; }

  /// Whether the machine has long work to do, a piece in each `Chore` entry.
  [[nodiscard]] virtual bool has_chore() const { return false; }
  virtual void fetch_chore() {}
  virtual void do_chore() {}
  /// Called on the leader at each tick, for upkeep that must read the machine's files. It changes
  /// nothing, but may `propose` an internal command, now or later. The proposal may be lost.
  virtual void tend(MonotonicTime /*now*/, const std::function<void(Bytes)>& /*propose*/) {}
  /// Comes after the partition's first entry that is not of version 1. Until then, the machine
  /// must apply its commands as version 1 did.
  virtual void on_current_version() {}
  /// The machine still holds all that was written to it since this time.
  [[nodiscard]] virtual PartitionTime kept_since() const { return PartitionTime::min(); }

  /// Comes before each entry, with its two stamps.
  virtual void advance(PartitionTime /*now*/, WallTime /*wall*/) {}
  /// When `advance` would next change something.
  [[nodiscard]] virtual std::optional<PartitionTime> next_due() const { return std::nullopt; }
  /// The clients that hold leases or claims, sorted.
  [[nodiscard]] virtual std::vector<LeaseOwnerId> lease_owners() const { return {}; }
  /// The lease owner has gone. It may have held nothing.
  virtual void release(LeaseOwnerId /*lease_owner*/) {}
  /// Whether a lease owner that falls silent counts as gone, though it is still connected.
  [[nodiscard]] virtual bool releases_when_silent() const { return false; }
  /// The machine continues in a new cluster, whose other partitions may have seen output that the
  /// restored state has not produced yet.
  virtual void on_restored() {}

  [[nodiscard]] virtual Readiness readiness(const Bytes& query) const = 0;
  /// `done` may be called at once, or after the machine has been destroyed.
  virtual void query(const Bytes& query, Completion<Bytes> done) = 0;
  /// Likewise.
  virtual void list_keys(const wire::ListKeys& /*request*/, const Completion<Bytes>& done) {
    done(fail(ErrorCode::invalid_argument, "only a state has keys"));
  }

  /// Encodes all of the machine's state but its files and its rows in the table.
  [[nodiscard]] virtual Bytes save() const = 0;
  /// A hash of the state and the files. Must be cheap, since it is taken after each entry.
  [[nodiscard]] virtual Digest digest() const = 0;
};

/// Makes a machine from what it saved.
using MachineLoader = std::function<Result<std::unique_ptr<Machine>>(
    MachineKind, const Bytes& saved, storage::FileSet&, table::Table&)>;

}  // namespace weir::partition
