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
using Records = std::map<Offset, wire::SessionStoreRecord>;

/// One client's connection. Its packets take effect, and are answered, in the order sent. It stays
/// after its socket has closed, until all that it began has ended and the session store has let it
/// go.
class Connection final : public frontends::Channel::Speaker {
 public:
  Connection(ServerContext& server_context, frontends::Channel& channel);

  /// Goes on with its CONNECT, if that waits for the node or the realm.
  void admit();
  /// The catalog has changed, and the user's rights may have.
  void review();
  /// Tells the client why, where its version allows that.
  void close(const Refusal& refusal);
  /// Closes it because the cluster has not served it.
  void give_up(const Error& why);

  // For its realm.
  void on_lease_owner_began(wire::SessionStoreVersion began);
  void on_notice(wire::SessionStoreNotice::Kind kind);
  /// What it can take now. Unless that is nothing, `on_pulled` or `give_up` follows.
  std::optional<wire::Pull::Want> want();
  void on_pulled(const wire::Pulled::Share& share, const Records& records, PartitionTime now);

 private:
  static constexpr std::uint16_t kTopicAliases = 64;

  enum class State : std::uint8_t { greeting, admitting, attaching, open, closed };
  /// What the session store may know of it.
  enum class Standing : std::uint8_t { unknown, attached, detaching };

  /// What is kept of a CONNECT until it is answered.
  struct Request {
    wire::Attach attach;
    std::string password;
    bool stretching = false;
    bool assigned = false;
  };

  /// A message that the client has not acknowledged to the end.
  struct InFlight {
    /// What is due from the client. `pubrel` while it is the server's turn.
    Type due = Type::puback;
    wire::Serial serial{};
    /// Set for a job.
    std::shared_ptr<Jobs> jobs{};
    wire::Ticket ticket{};
    std::uint64_t queue = 0;
  };

  /// A packet, or one filter of it, whose answer has not been sent.
  struct Pending {
    /// `reserved` is none.
    Type answer = Type::reserved;
    PacketId id = 0;
    Reason reason = Reason::success;
    /// How many results it waits for.
    std::uint8_t awaited = 0;
    /// The session holds its id.
    bool held = false;
    /// Further filters of its packet follow.
    bool continues = false;
    std::size_t bytes = 0;
    /// Why it failed, or the name of the queue that its filter is of.
    std::string text{};
    wire::Terms terms{};
    /// The job that it acknowledges, which must not overtake the worker's earlier publishes.
    std::unique_ptr<InFlight> job{};
  };

  /// A publish on its way to the streams and queues, which waits for its own effect or an earlier.
  struct Waiting {
    Pending* pending = nullptr;
    Message message;
    std::optional<wire::Effect> effect{};
  };

  // connection.cpp: its life, and the order of its answers.
  std::size_t on_input(std::string_view input) override;
  void on_drained() override;
  void on_end() override { finish(); }
  void on_shed() override;
  void tick(MonotonicTime now) override;
  /// False if it is not the start of a CONNECT that can be served.
  bool learn_version(std::string_view input);
  void handle(Connect& connect);
  void handle(PingRequest& ping);
  void handle(Disconnect& disconnect);
  void attach();
  void on_attached(const Result<Decoder*>& result);
  [[nodiscard]] std::size_t max_packet_bytes() const;
  Pending& expect(Type answer, PacketId id, std::size_t bytes = 0);
  /// Nothing, and the connection is closed, unless the step has taken effect.
  std::optional<wire::SessionStoreStatus> accepted(const Result<Decoder*>& result);
  /// One of its results has come.
  void settle(Pending& pending);
  void answer_ready();
  void throttle();
  void finish();
  /// Once it is closed: takes its next step towards being gone.
  void wind_up();

  // connection_publishes.cpp: from the client.
  void handle(Publish& publish);
  Checked<void> resolve_alias(Publish& publish);
  /// Says why the message goes nowhere, if it does.
  [[nodiscard]] std::optional<Refusal> judge(const wire::MessageView& message) const;
  void turn_down(Pending& pending, Refusal refusal);
  void relay(Pending& pending, wire::Publication publication);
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
  void work(const std::string& queue, const wire::Terms& terms);

  // connection_deliveries.cpp: to the client.
  void handle(Ack& ack);
  /// Sends or asks for whatever there is room for.
  void pump();
  [[nodiscard]] std::uint32_t room() const;
  void send_item(wire::Serial serial, const wire::BacklogItem& item,
                 const wire::SessionStoreRecord& record, PartitionTime now);
  void send_job(const std::shared_ptr<Jobs>& jobs, const Delivery& job);
  void advance(wire::Serial serial, wire::Advance::Stage stage);
  void forfeit(std::string_view topic);
  void answer_job(const Pending& pending) const;

  ServerContext& server_context_;
  frontends::Channel& channel_;
  State state_ = State::greeting;
  Standing standing_ = Standing::unknown;
  MonotonicTime began_;
  /// Absent until the client has named a protocol.
  std::optional<Dialect> dialect_;
  std::unique_ptr<Request> request_;
  node::Credentials credentials_;
  node::Rights rights_;
  Duration keep_alive_{};
  NamespaceContext* namespace_context_ = nullptr;
  wire::ConnectionId id_;
  wire::SessionStoreVersion attached_;
  /// Names the session to the partitions that take its effects.
  std::uint64_t consumer_ = 0;
  /// The session outlives the connection.
  bool lasting_ = false;
  bool resumed_ = false;
  bool counted_ = false;
  /// Some packet may not have taken effect.
  bool faltered_ = false;
  std::string will_topic_;
  wire::Detach farewell_;
  /// Steps whose results have not come, other than those of `pending_`.
  std::size_t open_steps_ = 0;

  std::deque<Pending> pending_;
  std::list<Waiting> waiting_;
  /// Of what is pending, and of the aliases.
  std::size_t kept_bytes_ = 0;
  std::map<std::uint16_t, std::string> aliases_;
  /// The ids of QoS 2 that the client has not released, unless its session holds them.
  std::set<PacketId> received_;
  /// Of the SUBACK or UNSUBACK that is being put together.
  std::string codes_;
  std::size_t open_subscribes_ = 0;

  std::optional<std::uint16_t> receive_maximum_;
  std::map<PacketId, InFlight> in_flight_;
  /// The next to send, and the first that no earlier connection may have sent.
  wire::Serial cursor_;
  wire::Serial first_new_;
  /// The backlog may hold more, and the realm has been asked for it.
  bool behind_ = false;
  bool asked_ = false;
  std::map<std::string, std::shared_ptr<Jobs>> queues_;
  PacketId last_job_ = 0;
  Lifetime lifetime_;
};

}  // namespace weir::mqtt
