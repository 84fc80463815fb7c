#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "core/frontends/mqtt/jobs.h"
#include "core/frontends/mqtt/namespace_context.h"

namespace weir::mqtt {

/// The messages of one read of the session store.
using Records = std::vector<wire::SessionStoreRecord>;

/// One client's connection. Packets take effect, and are answered, in the order sent. The object
/// outlives its socket, until all its requests have ended and the session store has detached it.
class Connection final : public frontends::Channel::Speaker {
 public:
  Connection(ServerContext& server_context, frontends::Channel& channel);

  /// Resumes a CONNECT that is waiting for the node or for the `NamespaceContext`.
  void admit();
  /// Checks the user's rights again, after the catalog has changed.
  void review();
  /// Closes the connection, and tells the client why if the client's version of MQTT allows that.
  void close(const Refusal& refusal);
  /// Closes the connection because the cluster has not served it.
  void give_up(const Error& why);

  // Called by the `NamespaceContext`.
  void on_lease_owner_began(wire::SessionStoreVersion began);
  void on_notice(wire::SessionStoreNotice::Kind kind);
  /// How many messages the client can take now, if any. If so, `on_pulled` or `give_up` follows.
  std::optional<wire::Pull::Want> want();
  void on_pulled(const wire::Pulled::Share& share, const Records& records);
  /// Sends a message of the live path, unless the client has too much unread or may have had it.
  bool send_live(const wire::Publication& publication,
                 const std::vector<std::uint32_t>& identifiers, wire::SessionStoreVersion after);

 private:
  static constexpr std::uint16_t kTopicAliases = 64;

  enum class State : std::uint8_t { greeting, admitting, attaching, open, closed };
  /// What the session store may believe about this connection.
  enum class Standing : std::uint8_t { unknown, attached, detaching };

  /// What is kept of a CONNECT until it is answered.
  struct Request {
    wire::Attach attach;
    std::string password;
    bool stretching = false;
    bool assigned = false;
  };

  /// A message sent to the client, whose acknowledgements are not complete.
  struct InFlight {
    /// The packet that is due from the client, or `pubrel` while it is the server's turn.
    Type due = Type::puback;
    wire::Serial serial{};
    /// Set if the message is a job from a queue.
    std::shared_ptr<Jobs> jobs{};
    wire::Ticket ticket{};
    std::uint64_t queue = 0;
  };

  /// A packet, or one filter of it, whose answer has not been sent.
  struct Pending {
    /// `reserved` means that no answer is due.
    Type answer = Type::reserved;
    PacketId id = 0;
    Reason reason = Reason::success;
    /// How many results must arrive before the answer can be sent.
    std::uint8_t awaited = 0;
    /// The session store holds the packet's id, for QoS 2.
    bool held = false;
    /// Some subscription or destination matches the publish.
    bool matched = false;
    /// Further filters of the same packet follow.
    bool continues = false;
    std::size_t bytes = 0;
    /// Why the publish failed, or the filter.
    std::string text{};
    wire::Terms terms{};
    std::shared_ptr<LivePath::Feed> feed{};
    /// The job that this packet acknowledges. The acknowledgement must not overtake the worker's
    /// earlier publishes.
    std::unique_ptr<InFlight> job{};
  };

  /// A publish that cannot go to the streams and queues yet, because the session store has still to
  /// number it or an earlier publish, or to ship the client's last will.
  struct Waiting {
    Pending* pending = nullptr;
    Message message;
    std::optional<wire::Effect> effect{};
  };

  /// The will of the client's last connection, while some destination may lack it.
  struct LastWill {
    wire::RecordNumber record;
    /// Empty until it is known that the other destinations have it.
    std::vector<std::string> lacking{};
    bool asking = false;
  };

  // connection.cpp: the connection's life cycle, and the order of its answers.
  std::size_t on_input(std::string_view input) override;
  void on_drained() override;
  void on_end() override { finish(); }
  void on_shed() override;
  void tick(MonotonicTime now) override;
  /// False if `input` is not the start of a CONNECT that can be served.
  bool learn_version(std::string_view input);
  void handle(Connect& connect);
  void handle(PingRequest& ping);
  void handle(Disconnect& disconnect);
  void attach();
  void on_attached(const Result<Decoder*>& result);
  [[nodiscard]] std::size_t max_packet_bytes() const;
  Pending& expect(Type answer, PacketId id, std::size_t bytes = 0);
  /// The step's status. If the step has not taken effect, closes the connection and returns
  /// nothing.
  std::optional<wire::SessionStoreStatus> accepted(const Result<Decoder*>& result);
  /// Takes a step that `pending` waits for. If the step ends with `status`, the answer has
  /// `reason`, unless the packet has failed already.
  void step_for(Pending& pending, const wire::SessionStoreStep& step,
                wire::SessionStoreStatus status, Reason reason);
  /// Counts one of the results that `pending` waits for.
  void settle(Pending& pending);
  void answer_ready();
  void throttle();
  void finish();
  /// After the close: takes the next step towards detaching and releasing the connection.
  void wind_up();

  // connection_publishes.cpp: from the client.
  void handle(Publish& publish);
  Checked<void> resolve_alias(Publish& publish);
  /// Why the message must be refused, or nothing if it may be published.
  [[nodiscard]] std::optional<Refusal> judge(const MessageView& message) const;
  void turn_down(Pending& pending, Refusal refusal);
  /// Whether a publish of QoS 0 may take the live path, where it overtakes what is in the session
  /// store.
  bool goes_live(const wire::Publication& publication);
  void route_through_store(std::uint64_t topic_hash);
  void publish_live(Pending& pending, const wire::Publication& publication);
  void relay(Pending& pending, wire::Publication publication);
  /// Whether a publish on the topic could overtake the client's last will in some destination.
  [[nodiscard]] bool must_follow_will(std::string_view topic) const;
  void await_will();
  /// Holds publishes back until the session store has said that the session is still this
  /// connection's.
  void confirm();
  /// Forwards the publish, or has it wait its turn.
  void pass_on(Pending& pending, Message message);
  void forward_waiting();
  void drop_waiting();
  void on_relayed(Pending& pending, const Result<Decoder*>& result);
  void forward(Pending& pending, Message message, std::optional<wire::Effect> effect);
  void on_forwarded(Pending& pending, const Result<Acknowledgement>& answer);
  void free_packet(Pending& pending);
  void answer_publish(const Pending& pending);
  void on_release(PacketId id);

  // connection_subscriptions.cpp
  void handle(Subscribe& subscribe);
  void handle(Unsubscribe& unsubscribe);
  [[nodiscard]] Reason check_subscription(std::string_view filter) const;
  void add_filter(Pending& pending, const Subscribe::Entry& entry);
  void answer_filter(const Pending& pending);
  /// The session has the filter: works its queue, or takes its live messages.
  void follow(const std::string& filter, const wire::Terms& terms);
  void unfollow(const std::string& filter);
  void work(const std::string& queue, const wire::Terms& terms);

  // connection_deliveries.cpp: to the client.
  void handle(Ack& ack);
  /// Sends or asks for whatever there is room for.
  void pump();
  [[nodiscard]] std::uint32_t room() const;
  /// The record is null if the session store has none for the item.
  void send_item(const wire::Pulled::Item& item, const wire::SessionStoreRecord* record);
  void send_job(const std::shared_ptr<Jobs>& jobs, const Delivery& job);
  /// Takes a step that no answer waits for. Then sends PUBREL for `released`, unless that is zero.
  void report(const wire::SessionStoreStep& step, PacketId released = 0);
  void answer_job(const Pending& pending) const;

  ServerContext& server_context_;
  frontends::Channel& channel_;
  State state_ = State::greeting;
  Standing standing_ = Standing::unknown;
  MonotonicTime began_;
  /// Absent until the client has named a protocol.
  std::optional<Dialect> dialect_;
  std::unique_ptr<Request> request_;
  /// The start of the client's id, for the log.
  std::string client_;
  bool bridge_ = false;
  node::Credentials credentials_;
  node::Rights rights_;
  Duration keep_alive_{};
  NamespaceContext* namespace_context_ = nullptr;
  wire::ConnectionId id_;
  wire::SessionStoreVersion attached_;
  /// The session's `wire::Effect::consumer`, by which partitions recognise its repeats.
  std::uint64_t consumer_ = 0;
  /// The session outlives the connection.
  bool lasting_ = false;
  bool resumed_ = false;
  /// Some packet may not have taken effect.
  bool faltered_ = false;
  std::string will_topic_;
  wire::Detach farewell_;
  /// Steps whose results have not come, other than those of `pending_`.
  std::size_t open_steps_ = 0;

  std::deque<Pending> pending_;
  std::list<Waiting> waiting_;
  std::optional<LastWill> last_will_;
  bool confirming_ = false;
  /// By the hash of a topic, until when its publishes of QoS 0 go through the session store.
  std::map<std::uint64_t, MonotonicTime> stored_until_;
  /// The memory held by `pending_` and `aliases_`.
  std::size_t kept_bytes_ = 0;
  std::map<std::uint16_t, std::string> aliases_;
  /// The QoS 2 packet ids that the client has not released, other than those the session store
  /// holds.
  std::set<PacketId> received_;
  /// The reason codes of the SUBACK or UNSUBACK that is being put together.
  std::string codes_;
  std::size_t open_subscribes_ = 0;

  std::optional<std::uint16_t> receive_maximum_;
  /// The most messages in flight to the client.
  std::uint16_t window_ = 1;
  std::map<PacketId, InFlight> in_flight_;
  /// At most this much of the channel's unsent output is of the live path.
  std::size_t live_unsent_ = 0;
  std::map<std::string, std::shared_ptr<LivePath::Feed>> followed_;
  /// The next serial to send, and the first serial that no earlier connection can have sent.
  wire::Serial cursor_;
  wire::Serial first_new_;
  /// `behind_`: the session's backlog may hold more. `asked_`: a read of it has been requested.
  bool behind_ = false;
  bool asked_ = false;
  std::map<std::string, std::shared_ptr<Jobs>> queues_;
  PacketId last_job_ = 0;
  Lifetime lifetime_;
};

}  // namespace weir::mqtt
