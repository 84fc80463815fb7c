#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "core/frontends/kafka/fetcher.h"
#include "core/frontends/kafka/namespace_context.h"
#include "core/frontends/kafka/offset_lookup.h"

namespace weir::kafka {

/// One client's connection. Requests take effect and are answered in order. Produce requests may
/// overlap each other; any other request runs alone.
class Connection final : public frontends::Channel::Speaker {
 public:
  Connection(ServerContext& server_context, frontends::Channel& channel);

  std::size_t on_input(std::string_view input) override;
  void on_drained() override { resume(); }
  void on_end() override { close(); }
  void on_shed() override { close("the node's buffers are full (max-total-buffered-bytes)"); }
  void tick(MonotonicTime now) override;

  /// Tries the next request again, since whatever held it up may have passed.
  void resume();
  /// Answers the Produce requests in progress, and then closes.
  void wind_down();

 private:
  /// A request that has been read and not yet answered. Its address is stable until then.
  struct Exchange {
    RequestHeader header;
    /// The memory that the request holds.
    std::size_t bytes = 0;
    /// An empty string if the client expects no response.
    std::optional<std::string> response{};
    /// The connection closes after this response.
    bool last = false;
  };

  enum class Login : std::uint8_t {
    none,
    /// After a handshake of version 0, the token comes in a frame without a header.
    bare_token_due,
    token_due,
    given,
  };

  // connection.cpp: frames, order and flow.
  [[nodiscard]] std::size_t max_request_bytes() const;
  [[nodiscard]] bool has_room(bool produce) const;
  /// Whether the node can serve the client now. If not, the request waits or the connection is
  /// closed.
  bool prepare(bool needs_rights);
  void take(const Bytes& frame);
  template <class Response>
  void answer(Exchange& exchange, const Response& response) {
    std::string frame;
    Writer writer(frame, exchange.header.version);
    const std::size_t start = writer.begin_sized();
    writer(exchange.header.correlation, response);
    writer.end_sized(start);
    conclude(exchange, std::move(frame));
  }
  void conclude(Exchange& exchange, std::string frame);
  void keep(Exchange& exchange, std::size_t bytes);
  void close(const std::string& complaint = {});

  // connection_login.cpp
  void handle(Exchange& exchange, ApiVersions& request);
  void handle(Exchange& exchange, SaslHandshake& request);
  void handle(Exchange& exchange, SaslAuthenticate& request);
  void log_in(std::string_view token, const Completion<void>& done);
  /// Looks up the user's rights again, unless the catalog is unchanged since last time.
  Result<void> review();

  // connection_records.cpp
  void handle(Exchange& exchange, InitProducerId& request);
  void handle(Exchange& exchange, Produce& request);
  void handle(Exchange& exchange, Fetch& request);
  void handle(Exchange& exchange, ListOffsets& request);
  /// The stream, if the client may produce to this partition through this node.
  [[nodiscard]] Checked<const wire::DestinationMap*> writable(const std::string& topic,
                                                              std::int32_t partition) const;
  [[nodiscard]] Checked<const wire::DestinationMap*> readable(const std::string& topic,
                                                              std::int32_t partition) const;
  [[nodiscard]] Checked<const wire::DestinationMap*> served_here(const wire::DestinationMap* stream,
                                                                 std::int32_t partition) const;
  [[nodiscard]] Readers readers(Exchange& exchange);

  // connection_topics.cpp
  void handle(Exchange& exchange, Metadata& request);
  void handle(Exchange& exchange, FindCoordinator& request);
  void handle(Exchange& exchange, CreateTopics& request);
  void handle(Exchange& exchange, DeleteTopics& request);
  [[nodiscard]] Metadata::Answer describe(const wire::DestinationMap& stream) const;
  /// Runs `step` for each index in turn, and then `done`. Each step calls its callback when it has
  /// ended.
  void in_turn(std::size_t count, std::function<void(std::size_t, Callback)> step, Callback done,
               std::size_t from = 0);

  // connection_groups.cpp
  void handle(Exchange& exchange, JoinGroup& request);
  void handle(Exchange& exchange, SyncGroup& request);
  void handle(Exchange& exchange, Heartbeat& request);
  void handle(Exchange& exchange, LeaveGroup& request);
  void handle(Exchange& exchange, OffsetCommit& request);
  void handle(Exchange& exchange, OffsetFetch& request);
  void handle(Exchange& exchange, DescribeGroups& request);
  void handle(Exchange& exchange, ListGroups& request);
  void handle(Exchange& exchange, DeleteGroups& request);
  /// Adds the groups from this name on, a page at a time, and then answers.
  void list_groups(Exchange& exchange, const std::string& from,
                   const std::shared_ptr<ListGroups::Response>& response);
  [[nodiscard]] Status check_group(const std::string& group) const;
  [[nodiscard]] wire::Participant participant(const std::string& group,
                                              const std::string& member = {},
                                              wire::Generation generation = -1) const;
  void step(const wire::GroupStep& step, const Coordinator::Done<wire::Generation>& done);
  /// Sends a step to the coordinator, and then polls until the step's outcome is known.
  template <class Await, class Answer>
  void step_and_await(const wire::GroupStep& first,
                      const std::function<void(Status, Answer)>& done);
  template <class Await, class Answer>
  void await(const wire::Participant& who, const std::function<void(Status, Answer)>& done);
  /// Removes a new member whose client never learned its id. That member would hold up its consumer
  /// group until its session timed out.
  void withdraw_newcomer();

  ServerContext& server_context_;
  frontends::Channel& channel_;
  node::Credentials credentials_;
  Login login_ = Login::none;
  CatalogVersion reviewed_;
  node::Rights rights_;
  /// Null until the client has been given rights.
  NamespaceContext* namespace_context_ = nullptr;

  std::deque<Exchange> exchanges_;
  std::size_t kept_bytes_ = 0;
  std::unique_ptr<Fetcher> fetcher_;
  std::unique_ptr<OffsetLookup> offset_lookup_;
  std::optional<wire::Participant> newcomer_;
  MonotonicTime accepted_;
  MonotonicTime answered_{};
  /// Since when the node has kept a request waiting.
  std::optional<MonotonicTime> held_since_;
  bool winding_down_ = false;
  bool closed_ = false;
  /// Cancels callbacks when the connection closes. Produce requests go on regardless, and count
  /// towards the budget until they end.
  Lifetime serving_;
  Lifetime lifetime_;
};

}  // namespace weir::kafka
