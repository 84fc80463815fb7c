#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/frontends/kafka/fetcher.h"
#include "core/frontends/kafka/namespace_context.h"
#include "core/frontends/kafka/offset_lookup.h"
#include "core/frontends/kafka/requests.h"
#include "core/frontends/kafka/scram.h"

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
  [[nodiscard]] bool has_room(bool produce) const;
  /// Whether the node can serve the client now. If not, the request waits or the connection is
  /// closed.
  bool prepare(bool needs_rights);
  void take(const Bytes& frame);
  static Writer begin_response(const RequestHeader& header, std::string& frame);
  template <class Response>
  void answer(Exchange& exchange, const Response& response) {
    std::string frame;
    Writer writer = begin_response(exchange.header, frame);
    writer(response);
    writer.end_sized(sizeof(std::int32_t));
    conclude(exchange, std::move(frame), writer.error);
  }
  /// For a request that has the same answer whatever it asks.
  template <class Request>
    requires std::is_empty_v<Request>
  void handle(Exchange& exchange, Request& /*request*/) {
    answer(exchange, typename Request::Response());
  }
  /// Runs `step` for each index in turn, and then `done`. Each step calls its callback when it has
  /// ended.
  void in_turn(std::size_t count, const std::function<void(std::size_t, Callback)>& step,
               const Callback& done, std::size_t from = 0);
  /// Has `step(item, done)` find the answer to each item in turn, and then responds with them all.
  template <class Request, class Item>
  void answer_in_turn(Exchange& exchange, std::vector<Item> items, auto step) {
    const auto asked = std::make_shared<const std::vector<Item>>(std::move(items));
    const auto response = std::make_shared<typename Request::Response>();
    using Answer = typename decltype(response->answers)::value_type;
    const auto each = [asked, response, step](std::size_t index, const Callback& next) {
      step((*asked)[index], std::function<void(Answer)>([response, next](Answer found) {
             response->answers.push_back(std::move(found));
             next();
           }));
    };
    in_turn(asked->size(), each, [this, &exchange, response] { answer(exchange, *response); });
  }
  void conclude(Exchange& exchange, std::string frame, Status error = Status::none);
  void keep(Exchange& exchange, std::size_t bytes);
  void close(const std::string& complaint = {});

  // connection_login.cpp
  void handle(Exchange& exchange, ApiVersions& request);
  void handle(Exchange& exchange, SaslHandshake& request);
  void handle(Exchange& exchange, SaslAuthenticate& request);
  void take_bare_token(std::string_view token);
  /// Gives the token to reply with.
  void take_token(std::string_view token, const Completion<std::string>& done);
  Result<std::string> begin_scram(std::string_view token);
  Result<std::string> finish_scram(std::string_view token);
  /// By SASL/PLAIN.
  void log_in(std::string_view token, const Completion<void>& done);
  /// Looks up the user's rights again, unless the catalog is unchanged since last time.
  Result<void> review();

  // connection_records.cpp
  void handle(Exchange& exchange, InitProducerId& request);
  void handle(Exchange& exchange, Produce& request);
  void handle(Exchange& exchange, Fetch& request);
  void handle(Exchange& exchange, ListOffsets& request);
  void handle(Exchange& exchange, DeleteRecords& request);
  /// The stream, if the client may produce to this partition through this node.
  [[nodiscard]] Checked<const wire::DestinationMap*> writable(const std::string& topic,
                                                              std::int32_t partition) const;
  [[nodiscard]] Checked<const wire::DestinationMap*> readable(const std::string& topic,
                                                              std::int32_t partition) const;
  [[nodiscard]] Checked<const wire::DestinationMap*> served_here(const wire::DestinationMap* stream,
                                                                 std::int32_t partition) const;
  [[nodiscard]] Readers readers(Exchange& exchange);

  // connection_cluster.cpp
  void handle(Exchange& exchange, Metadata& request);
  void handle(Exchange& exchange, DescribeCluster& request);
  void handle(Exchange& exchange, FindCoordinator& request);
  void handle(Exchange& exchange, DescribeLogDirs& request);
  void handle(Exchange& exchange, ListPartitionReassignments& request);
  /// The stream, if the client has any right on it.
  [[nodiscard]] Checked<const wire::DestinationMap*> visible(const std::string& topic) const;
  /// `unmade` has the status of each topic that was to be made, in case it is still missing.
  [[nodiscard]] Metadata::Response metadata_for(const Metadata& request,
                                                const std::map<std::string, Status>& unmade) const;
  [[nodiscard]] Metadata::Answer describe(const std::string& name, bool with_operations) const;
  /// The visible partitions, among those that are wanted, for which `look(partition, answer)`
  /// holds.
  template <class Answer>
  [[nodiscard]] Topics<Answer> survey(const std::optional<Topics<Index>>& wanted, auto look) const;

  // connection_topics.cpp
  void handle(Exchange& exchange, CreateTopics& request);
  void handle(Exchange& exchange, DeleteTopics& request);
  void handle(Exchange& exchange, CreatePartitions& request);
  void create_topic(const CreateTopics::Wanted& wanted, bool validate_only,
                    const std::function<void(CreateTopics::Answer)>& done);
  [[nodiscard]] Checked<void> require_admin() const;
  [[nodiscard]] Checked<const wire::DestinationMap*> changeable(const std::string& topic,
                                                                std::int32_t partition = 0) const;
  /// `invalid` is the status for a command that the catalog finds wrong.
  void order(Checked<wire::AdminCommand> command, bool validate_only, Status invalid,
             const std::function<void(Verdict)>& done);

  // connection_settings.cpp
  void handle(Exchange& exchange, DescribeConfigs& request);
  void handle(Exchange& exchange, AlterConfigs& request);
  void handle(Exchange& exchange, IncrementalAlterConfigs& request);
  [[nodiscard]] Checked<std::vector<Described>> settings_of(const Resource& resource) const;
  void alter_settings(const Resource& resource, const Checked<std::vector<Setting>>& settings,
                      bool validate_only, const std::function<void(Altered)>& done);

  // connection_positions.cpp
  using Positions = std::vector<wire::GroupPosition>;
  void handle(Exchange& exchange, OffsetCommit& request);
  void handle(Exchange& exchange, OffsetFetch& request);
  void handle(Exchange& exchange, OffsetDelete& request);
  [[nodiscard]] OffsetFetch::Answer positions_for(
      const OffsetFetch::Wanted& wanted, Checked<std::optional<Positions>> positions) const;

  // connection_groups.cpp
  void handle(Exchange& exchange, JoinGroup& request);
  void handle(Exchange& exchange, SyncGroup& request);
  void handle(Exchange& exchange, Heartbeat& request);
  void handle(Exchange& exchange, LeaveGroup& request);
  void handle(Exchange& exchange, DescribeGroups& request);
  void handle(Exchange& exchange, ListGroups& request);
  void handle(Exchange& exchange, DeleteGroups& request);
  void join(Exchange& exchange, const wire::Participant& who, wire::JoinGroup joining);
  /// Adds the groups from this name on, a page at a time, and then answers.
  void list_groups(Exchange& exchange, const ListGroups& request, const std::string& from,
                   const std::shared_ptr<ListGroups::Response>& response);
  [[nodiscard]] Status check_group(const std::string& group) const;
  [[nodiscard]] wire::Participant participant(const std::string& group,
                                              const std::string& member = {},
                                              const std::string& instance = {},
                                              wire::Generation generation = -1) const;
  void step(const wire::GroupStep& step, const Coordinator::Done<wire::GroupVerdict>& done);
  /// The report is of any user's group, and so must not reach the client.
  void report_on(const std::string& group, const Coordinator::Done<wire::GroupReport>& done);
  /// Polls until the outcome of the member's join or sync is known.
  template <class Await, class Answer>
  void await(wire::Participant who, const Coordinator::Done<Answer>& done);
  /// Removes a new member whose client never learned its id. That member would hold up its consumer
  /// group until its session timed out.
  void withdraw_newcomer();

  ServerContext& server_context_;
  frontends::Channel& channel_;
  node::Credentials credentials_;
  Login login_ = Login::none;
  bool by_scram_ = false;
  /// Between its two rounds.
  std::unique_ptr<Scram> scram_;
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
