#pragma once

/// \file
/// `Client`: publishing, reading, and the administration of a cluster. `weir::connect` makes one.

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
#include "weir/mqtt.h"
#include "weir/new_user.h"
#include "weir/queue.h"
#include "weir/result.h"
#include "weir/schedule.h"
#include "weir/state.h"
#include "weir/subscription.h"
#include "weir/tracker.h"
#include "weir/users.h"

namespace weir {

/// Where a client connects, who it is, and how much it buffers.
struct ClientOptions {
  /// HOST:PORT of one or more nodes. Any will do; the client learns the rest.
  std::vector<std::string> servers{"127.0.0.1:7420"};
  /// The namespace that the client works in. Empty means the user's home namespace.
  std::string namespace_name = "default";
  /// Bounds each operation, all its retries included.
  Duration timeout = std::chrono::seconds(30);
  /// A batch is closed once it has reached this size.
  std::size_t max_batch_bytes = std::size_t{256} << 10U;
  /// Batches in flight to one partition, from 1 to 64.
  std::size_t max_batches_in_flight = 16;
  /// `publish` blocks while unacknowledged messages hold this much memory.
  std::size_t max_buffered_bytes = std::size_t{64} << 20U;
  /// The user to log in as. If empty, the common name of the client's certificate is the user.
  std::string user{};
  std::string password{};
  /// Turns TLS on. Only `weir::connect` reads this, since it makes the client's network.
  std::optional<TlsOptions> tls{};
};

/// A partition holds the offsets from `earliest` up to, but not including, `next`.
struct OffsetRange {
  Offset earliest;
  Offset next;
  /// Tells this stream from any deleted one of the same name. Never zero.
  std::uint64_t stream_id = 0;

  /// Lets `auto [earliest, next] = range` give the two ends.
  template <std::size_t End>
  [[nodiscard]] Offset get() const {
    return End == 0 ? earliest : next;
  }
};

/// What `Client::fetch` reads.
struct FetchOptions {
  std::string stream;
  std::uint32_t partition = 0;
  /// The offset of the first message to read.
  Offset from{};
  /// A soft limit: if there is a message, at least one is returned.
  std::size_t max_bytes = std::size_t{1} << 20U;
  /// How long to wait if `from` is the end. The fetch returns as soon as a message comes.
  Duration wait{};
  /// The stream that `from` belongs to, as `Client::offsets` gave it, in case the stream is deleted
  /// and created again. With zero, a fetch that continues from the client's last fetch in this
  /// partition means the same stream as that one, and any other fetch means the newest stream.
  std::uint64_t stream_id = 0;
};

/// Identifies a handoff, from `Client::begin_handoff`, to `Client::await_handoff`.
struct HandoffTicket {
  std::string stream;
  std::uint32_t partition = 0;
  HandoffId id;
};

/// A connection to a cluster. It batches, pipelines, finds leaders and retries by itself.
///
/// Any number of tasks (threads, or the simulator's fibers) may share one client. A method either
/// blocks the calling task or returns a `Future`; none may be called on the event loop.
/// `weir::connect` makes a client whose event loop has a thread of its own.
class Client {
 public:
  /// Makes a client over your own I/O interfaces; most programs call `weir::connect` instead.
  ///
  /// The client connects on first use. The environment must outlive the client. `owner`, if given,
  /// is kept until the client, its workers and its subscriptions have been destroyed.
  Client(Environment environment, ClientOptions options, std::shared_ptr<void> owner = nullptr);
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  /// Does not wait: publishes still in flight end as refused or unknown.
  ~Client();

  /// Stores a copy of the message in every stream and queue that is bound to its topic, and sends
  /// it to the matching subscriptions.
  ///
  /// One task's messages to one partition or subscriber keep the order of its calls. An error means
  /// that nothing was stored. Otherwise check `Acknowledgement::stored`, since each copy has its
  /// own outcome.
  Future<Result<Acknowledgement>> publish(Message message);
  /// Like `publish`, but of the streams and queues that are bound to the topic only this one gets a
  /// copy. It knows a repeat by `id`, and not by the message's own, which it may have seen before.
  Future<Result<Acknowledgement>> publish_to(std::string destination, std::string id,
                                             Message message);

  /// Sets a timer that publishes the message when it is due, and gives that time. It replaces any
  /// pending timer with this id. If the message has an id of its own, the call is safe to repeat
  /// even after the timer has fired, and a destination that remembers that id stores no copy.
  Future<Result<Scheduled>> schedule(std::string id, When when, Message message);
  /// Gives a timer another time. False if no timer with this id is pending.
  Result<bool> reschedule(std::string id, When when);
  /// Removes a timer. True if it was pending: it then publishes nothing more.
  Result<bool> cancel(std::string id);
  /// A page of the namespace's timers. `from` is the `next` of the page before.
  Result<TimerPage> timers(const std::string& from = {});

  /// Reads a stream's committed messages in order, from `options.from`. Gives none if the wait
  /// ended first.
  ///
  /// Fails as `out_of_range` if retention has removed the offset, and as `not_found` if the stream
  /// has been deleted, even if its name has been used again.
  Future<Result<std::vector<StoredMessage>>> fetch(FetchOptions options);
  /// Like `fetch`, but copies no message, which is faster.
  Future<Result<FetchedViews>> fetch_views(FetchOptions options);
  /// The offsets that a partition holds, including every publish acknowledged before this call.
  Result<OffsetRange> offsets(const std::string& stream, std::uint32_t partition);
  /// The first offset whose timestamp is at least `time`, or the next offset if there is none.
  Result<Offset> offset_at(const std::string& stream, std::uint32_t partition, WallTime time);
  /// The receipt of the message with this id, if the partition remembers the id.
  Result<std::optional<Stored>> receipt(const std::string& stream, std::uint32_t partition,
                                        const std::string& id);

  /// Creates a stream. Returns once every reachable node routes publishes to it.
  Result<StreamInfo> create_stream(const StreamOptions& options);
  /// Deletes a stream and its messages.
  Result<void> delete_stream(const std::string& name);
  /// Changes a stream's bindings, retention or number of replicas, or adds partitions.
  Result<Spread> update_stream(const std::string& name, const StreamUpdate& update);
  /// Deletes a partition's messages before this offset, or else all that it has. Gives the earliest
  /// offset from then on.
  Result<Offset> trim(const std::string& stream, std::uint32_t partition,
                      std::optional<Offset> before = std::nullopt);
  /// A stream's settings and partitions.
  Result<StreamInfo> stream(const std::string& name);
  /// The namespace's streams, sorted by name.
  Result<std::vector<StreamInfo>> streams();

  /// Joins a consumer as one of its trackers, and creates the consumer if it is new. The consumer
  /// misses no message that is published later.
  Result<Tracker> tracker(const TrackerOptions& options);
  /// A stream's consumers, sorted by partition and name.
  Result<std::vector<ConsumerInfo>> consumers(const std::string& stream);
  /// Moves all of a consumer's positions, in one partition or in all that have the consumer, and
  /// ends its claims. This begins a new generation: what handlers send for the messages from there
  /// on is not recognised as a repeat, and is sent again.
  Result<void> reset_consumer(const std::string& stream, const std::string& consumer, ResetPoint to,
                              std::optional<std::uint32_t> partition = std::nullopt);
  /// Deletes a consumer and its positions. Fails as `conflict` while the consumer has trackers.
  Result<void> delete_consumer(const std::string& stream, const std::string& consumer);

  /// Makes a worker, which takes messages from a queue. Fails if there is no such queue.
  Result<Worker> worker(const WorkerOptions& options);
  /// The messages that a queue would deliver next, at most 10,000, without leasing them.
  Result<std::vector<Delivery>> peek(const std::string& queue, std::uint32_t count);
  /// Likewise its parked messages: dead letters that no stream or queue has yet.
  Result<std::vector<Delivery>> peek_parked(const std::string& queue, std::uint32_t count);
  /// Makes a queue's parked messages available again, with no tries. Gives their number.
  Result<std::uint64_t> redrive(const std::string& queue);
  /// Removes every message of a queue that no worker holds, parked dead letters too. Gives their
  /// number.
  Result<std::uint64_t> purge(const std::string& queue);
  /// Counts a queue's messages, including every change acknowledged before this call.
  Result<QueueCounts> queue_counts(const std::string& queue);

  /// Creates a queue.
  Result<QueueInfo> create_queue(const QueueOptions& options);
  /// Deletes a queue and its messages.
  Result<void> delete_queue(const std::string& name);
  /// Changes a queue's bindings, limits or number of replicas.
  Result<Spread> update_queue(const std::string& name, const QueueUpdate& update);
  /// A queue's settings and partitions.
  Result<QueueInfo> queue(const std::string& name);
  /// The namespace's queues, sorted by name.
  Result<std::vector<QueueInfo>> queues();

  /// Adds a topic filter to a stream or a queue, unless the filter is bound already. If the result
  /// lists no node as behind, the filter applies to every publish that begins afterwards.
  Result<Spread> bind(const std::string& destination, const std::string& filter);
  /// Removes a topic filter, even the last. Fails as `not_found` if the filter is not bound.
  Result<Spread> unbind(const std::string& destination, const std::string& filter);

  /// Subscribes to live messages. Returns once the subscription is active on every reachable node.
  Result<Subscription> subscribe(const SubscribeOptions& options);

  /// Sends an encoded command to a state; `StateClient` is the typed form. One task's commands to
  /// one partition are applied in the order of its calls.
  Future<Execution> execute(StateRequest command);
  /// Sends an encoded query to a state. The answer reflects every command that was acknowledged
  /// before this call.
  Future<Result<std::string>> query(StateRequest query);
  /// The receipt of the command with this key and id, if the partition remembers the id.
  Result<std::optional<Receipt>> command_receipt(const std::string& state, const std::string& key,
                                                 const std::string& id);
  /// A page of the keys of a state with `Scope::key`, in one order over all its partitions. Pages
  /// are not of one moment: a key that exists throughout is listed once, and others at most once.
  Result<KeyPage> state_keys(const std::string& state, const KeyRange& range = {});

  /// Creates a state that runs one of the server's programs.
  Result<StateInfo> create_state(const StateOptions& options);
  /// Deletes a state and its data.
  Result<void> delete_state(const std::string& name);
  /// Changes a state's number of replicas, receipt window or receipt capacity.
  Result<Spread> update_state(const std::string& name, const StateUpdate& update);
  /// A state's settings, program and partitions.
  Result<StateInfo> state(const std::string& name);
  /// The namespace's states, sorted by name.
  Result<std::vector<StateInfo>> states();
  /// Moves a state to another version of its program. Each partition migrates at one point of its
  /// log. Fails unless every node with a replica has both versions, and the version from before the
  /// last upgrade has been retired.
  Result<void> upgrade_state(const std::string& name, std::uint32_t version);
  /// Refuses clients of the state's previous version from now on.
  Result<void> retire_previous_version(const std::string& name);

  /// A page of the namespace's MQTT sessions. Pages are not of one moment: a session that exists
  /// throughout is listed once, and others at most once.
  ///
  /// This and the other calls for MQTT, except `mqtt_limits`, need the right `admin`.
  Result<MqttSessionPage> mqtt_sessions(const MqttSessionRange& range = {});
  /// The sessions with this client id, one for each user who has it, with their subscriptions.
  /// Fails as `not_found` if there is none.
  Result<std::vector<MqttSession>> find_mqtt_sessions(const std::string& client_id);
  /// Closes a session's connection, if it has one, as a broken network would: the will is
  /// published, and the client may connect again. Fails as `not_found` if there is no such session.
  Result<void> disconnect_mqtt_session(const MqttSessionName& session);
  /// Ends sessions, with their connections, subscriptions and backlogs. Gives those that existed.
  /// With `away_for`, spares those whose clients have not been away for that long. After an error,
  /// some may have ended.
  Result<std::vector<MqttSessionName>> delete_mqtt_sessions(
      const std::vector<MqttSessionName>& sessions,
      std::optional<Duration> away_for = std::nullopt);
  /// A page of the namespace's retained messages, without those that have expired by this machine's
  /// clock.
  Result<RetainedPage> retained_messages(const RetainedRange& range = {});
  /// Removes these topics' retained messages, and tells no subscriber. Gives the topics that had
  /// one. After an error, some may have been removed.
  Result<std::vector<std::string>> delete_retained(const std::vector<std::string>& topics);
  /// Counts the namespace's sessions and their messages.
  Result<MqttCounts> mqtt_counts();
  /// The limits on the namespace's sessions.
  Result<MqttLimits> mqtt_limits();
  /// Changes those limits, even before the namespace's first MQTT client.
  Result<Spread> update_mqtt(const MqttUpdate& update);

  /// Adds a node to the cluster, or makes a draining node active again.
  ///
  /// A node that is started with `--join` adds itself, unless the cluster has users: then this call
  /// admits the node that answers at `address`. Like `drain_node` and `remove_node`, it returns
  /// once the change is decided, and `status` shows the progress.
  Result<void> add_node(NodeId node, const std::string& address);
  /// Moves a node's replicas to other nodes, and gives it no new ones. A partition has fewer
  /// replicas while too few nodes are left. Fails if no node would be left.
  Result<void> drain_node(NodeId node);
  /// Drains a node, dead or alive, and then forgets it. The node stops, and its id is never used
  /// again.
  Result<void> remove_node(NodeId node);

  /// Adds or replaces a user. Once a user exists every client must log in, so the first user must
  /// have `admin` on "*". A user without a password can log in only with a certificate.
  Result<void> add_user(const User& user, const std::optional<std::string>& password);
  /// Makes random passwords for `add_users`. Asks no node.
  Result<std::vector<GeneratedPassword>> generate_passwords(std::size_t count);
  /// Adds or replaces many users, in order, a few thousand with each change of the catalog. Each
  /// change is made whole or not at all, so after a failure the first users may have been added.
  /// The call is safe to repeat with the same arguments.
  Result<void> add_users(std::vector<NewUser> users);
  /// Removes a user. The last user cannot be removed.
  Result<void> remove_user(const std::string& name);
  /// The cluster's users and their rights.
  Result<std::vector<UserInfo>> users();

  /// Begins to move a partition of a stream, queue or state to replicas on the nodes `to`. The
  /// handoff goes on without the client.
  Result<HandoffTicket> begin_handoff(const std::string& stream, std::uint32_t partition,
                                      const std::vector<NodeId>& to);
  /// Waits until the partition's new replicas are active. Fails as `aborted` if the partition
  /// stayed where it was, and as `unavailable` if the handoff is still going on after the timeout.
  Future<Result<PartitionInfo>> await_handoff(HandoffTicket ticket);
  /// Aborts a partition's handoff, and returns once that is decided. Fails if the handoff is past
  /// its commit point.
  Result<void> abort_handoff(const std::string& stream, std::uint32_t partition);

  /// The cluster's status, as the reachable nodes report it now. Needs no quorum.
  Result<ClusterStatus> status();

 private:
  friend class Application;
  friend class detail::ClientCore;

  std::shared_ptr<detail::ClientCore> core_;
};

}  // namespace weir

// Structured bindings of an `OffsetRange`.
/// \cond
template <>
struct std::tuple_size<weir::OffsetRange> : std::integral_constant<std::size_t, 2> {};
template <std::size_t End>
struct std::tuple_element<End, weir::OffsetRange> : std::type_identity<weir::Offset> {};
/// \endcond
