#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "weir/cluster.h"
#include "weir/future.h"
#include "weir/io.h"
#include "weir/message.h"
#include "weir/queue.h"
#include "weir/result.h"
#include "weir/state.h"
#include "weir/subscription.h"
#include "weir/tracker.h"
#include "weir/users.h"

namespace weir {

struct ClientOptions {
  /// HOST:PORT of one or more nodes. Any will do; the client learns the rest.
  std::vector<std::string> servers{"127.0.0.1:7420"};
  /// Empty means the user's home namespace.
  std::string namespace_name = "default";
  /// Bounds each operation, all its retries included.
  Duration timeout = std::chrono::seconds(30);
  /// A batch is closed once it has reached this size.
  std::size_t max_batch_bytes = std::size_t{256} << 10U;
  /// Batches in flight to one partition, from 1 to 64.
  std::size_t max_batches_in_flight = 16;
  /// `publish` blocks while unacknowledged messages hold this much memory.
  std::size_t max_buffered_bytes = std::size_t{64} << 20U;
  /// With no user, a certificate's common name is the user.
  std::string user{};
  std::string password{};
  /// For `weir::connect`, which makes the network.
  std::optional<TlsOptions> tls{};
};

/// A partition holds the offsets from `earliest` up to, but not including, `next`.
struct OffsetRange {
  Offset earliest;
  Offset next;
  /// Tells the stream from any other that has had its name. Never zero.
  std::uint64_t stream_id = 0;

  /// `auto [earliest, next] = range` gives its two ends.
  template <std::size_t End>
  [[nodiscard]] Offset get() const {
    return End == 0 ? earliest : next;
  }
};

struct FetchOptions {
  std::string stream;
  std::uint32_t partition = 0;
  Offset from{};
  /// A soft limit: if there is a message, at least one is returned.
  std::size_t max_bytes = std::size_t{1} << 20U;
  /// How long to wait if `from` is the end. The fetch returns as soon as a message comes.
  Duration wait{};
  /// The stream that `from` belongs to, as `Client::offsets` gave it. With zero, a fetch that goes
  /// on where the client last got to in the partition means that stream, and any other the latest.
  std::uint64_t stream_id = 0;
};

/// Names a handoff that was begun.
struct HandoffTicket {
  std::string stream;
  std::uint32_t partition = 0;
  HandoffId id;
};

/// A connection to a cluster. It batches, pipelines, follows routes and retries by itself.
///
/// Any number of tasks may share one client. Methods block the calling task, or return a future;
/// none may be called on the loop. `weir::connect` makes a client that runs on its own thread.
class Client {
 public:
  /// Connects on first use. The environment must outlive the client; `owner`, if given, is kept
  /// until the client, its workers and its subscriptions have been destroyed.
  Client(Environment environment, ClientOptions options, std::shared_ptr<void> owner = nullptr);
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  /// Does not wait: publishes still in flight end as refused or unknown.
  ~Client();

  /// Stores a copy in every stream and queue that is bound to the topic, and feeds the matching
  /// subscriptions. One task's messages to one partition or subscriber keep the order of its calls.
  /// An error means that nothing was stored.
  Future<Result<Acknowledgement>> publish(Message message);

  /// Committed messages in order, starting at `options.from`; none if the wait ended first.
  /// An offset that retention has removed is `out_of_range`, and one of a stream that has been
  /// deleted is `not_found`, even if its name has been used again.
  Future<Result<std::vector<StoredMessage>>> fetch(FetchOptions options);
  /// The range includes every publish acknowledged before this call.
  Result<OffsetRange> offsets(const std::string& stream, std::uint32_t partition);
  /// The first offset whose timestamp is at least `time`, or the next offset if there is none.
  Result<Offset> offset_at(const std::string& stream, std::uint32_t partition, WallTime time);
  /// The receipt of the message with this id, if it was stored within the receipt window.
  Result<std::optional<Stored>> receipt(const std::string& stream, std::uint32_t partition,
                                        const std::string& id);

  /// Returns once every reachable node routes by the new stream.
  Result<StreamInfo> create_stream(const StreamOptions& options);
  Result<void> delete_stream(const std::string& name);
  Result<Spread> update_stream(const std::string& name, const StreamUpdate& update);
  Result<StreamInfo> stream(const std::string& name);
  /// Sorted by name.
  Result<std::vector<StreamInfo>> streams();

  /// Joins the consumer, which is made if it is new. No message published later is missed.
  Result<Tracker> tracker(const TrackerOptions& options);
  /// Sorted by partition and name.
  Result<std::vector<ConsumerInfo>> consumers(const std::string& stream);
  /// Moves every position, in one partition or in all that have the consumer, and ends every claim.
  /// It begins a new generation, so what handlers send from there on is sent again.
  Result<void> reset_consumer(const std::string& stream, const std::string& consumer, ResetPoint to,
                              std::optional<std::uint32_t> partition = std::nullopt);
  /// Fails as `conflict` while it has trackers.
  Result<void> delete_consumer(const std::string& stream, const std::string& consumer);

  /// Fails if there is no such queue.
  Result<Worker> worker(const WorkerOptions& options);
  /// The messages that would go out next, at most 10,000. It leases none.
  Result<std::vector<Delivery>> peek(const std::string& queue, std::uint32_t count);
  /// Removes every message that no worker has, dead letters too, and says how many they were.
  Result<std::uint64_t> purge(const std::string& queue);
  /// They take account of everything that was acknowledged before this call.
  Result<QueueCounts> queue_counts(const std::string& queue);

  Result<QueueInfo> create_queue(const QueueOptions& options);
  Result<void> delete_queue(const std::string& name);
  Result<Spread> update_queue(const std::string& name, const QueueUpdate& update);
  Result<QueueInfo> queue(const std::string& name);
  /// Sorted by name.
  Result<std::vector<QueueInfo>> queues();

  /// Adds a filter to a stream or a queue, unless it has it. A publish that begins after this has
  /// returned, with no node behind, is routed by it.
  Result<Spread> bind(const std::string& destination, const std::string& filter);
  /// Likewise removes one, even the last. Fails with `not_found` if the filter is not bound.
  Result<Spread> unbind(const std::string& destination, const std::string& filter);

  /// Returns once the subscription is active on every reachable node.
  Result<Subscription> subscribe(const SubscribeOptions& options);

  /// One task's commands to one partition are applied in the order of its calls.
  Future<Execution> execute(StateRequest command);
  /// The answer takes account of every command that was acknowledged before this call.
  Future<Result<std::string>> query(StateRequest query);
  /// The receipt of the command with this key and id, if it is within the receipt window.
  Result<std::optional<Receipt>> command_receipt(const std::string& state, const std::string& key,
                                                 const std::string& id);

  Result<StateInfo> create_state(const StateOptions& options);
  Result<void> delete_state(const std::string& name);
  Result<Spread> update_state(const std::string& name, const StateUpdate& update);
  Result<StateInfo> state(const std::string& name);
  /// Sorted by name.
  Result<std::vector<StateInfo>> states();
  /// Fails unless the nodes of all its replicas have both versions, and the one before is retired.
  /// Each partition then migrates at one point of its log.
  Result<void> upgrade_state(const std::string& name, std::uint32_t version);
  /// Refuses clients of the previous version from now on.
  Result<void> retire_previous_version(const std::string& name);

  /// These three return once the change is decided; `status` shows how far it has come. A node
  /// that is started with `--join` adds itself, unless the cluster has users: then this call admits
  /// the node that answers at `address`. Adding a draining node makes it active again.
  Result<void> add_node(NodeId node, const std::string& address);
  /// A partition has fewer replicas while too few nodes are left. Fails if none would be.
  Result<void> drain_node(NodeId node);
  /// Drains it, dead or alive, and then forgets it. It stops, and its id is never used again.
  Result<void> remove_node(NodeId node);

  /// Adds or replaces a user. From the first one on, every client must prove who it is, so that
  /// one must have `admin` on "*". Without a password, only a certificate will do.
  Result<void> add_user(const User& user, const std::optional<std::string>& password);
  Result<void> remove_user(const std::string& name);
  Result<std::vector<UserInfo>> users();

  /// Begins to move a partition of a stream, queue or state to a new group on these nodes. It goes
  /// on without the client.
  Result<HandoffTicket> begin_handoff(const std::string& stream, std::uint32_t partition,
                                      const std::vector<NodeId>& to);
  /// Ready once the new owner is active. Fails with `aborted` if the partition stayed, and with
  /// `unavailable` if the handoff is still going on after the timeout.
  Future<Result<PartitionInfo>> await_handoff(HandoffTicket ticket);
  /// Returns once the abort is decided. Fails if the handoff is past its commit point.
  Result<void> abort_handoff(const std::string& stream, std::uint32_t partition);

  /// What the reachable nodes report now. Needs no quorum.
  Result<ClusterStatus> status();

 private:
  friend class Application;

  std::shared_ptr<detail::ClientCore> core_;
};

}  // namespace weir

template <>
struct std::tuple_size<weir::OffsetRange> : std::integral_constant<std::size_t, 2> {};
template <std::size_t End>
struct std::tuple_element<End, weir::OffsetRange> : std::type_identity<weir::Offset> {};
