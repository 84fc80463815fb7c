#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/machines/session_store/state.h"
#include "core/machines/session_store/timers.h"
#include "core/machines/session_store/version_1/store.h"
#include "core/partition/machine.h"

namespace weir::session_store {

/// A namespace's MQTT sessions, their backlogs and its retained messages.
///
/// A session belongs to one connection at a time, and every step names its connection. So a
/// connection that has been taken over changes nothing, whatever its node still believes.
class SessionStore final : public partition::Machine {
 public:
  struct Saved {
    /// The payloads that backlogs had in version 1.
    stream::MessageLog::State spool;
    /// These two are empty after the migration, and `state` is before it.
    version_1::Store::State old_state{};
    version_1::Retained::Table old_retained{};
    State state{};
    void serialize(auto& archive) { archive(spool, old_state, old_retained, state); }
  };

  SessionStore(Saved saved, storage::FileSet& files, table::Table& table, trace::Tracer tracer);

  [[nodiscard]] bool takes_runs() const override { return true; }
  [[nodiscard]] PartitionTime kept_since() const override;
  [[nodiscard]] Result<void> admit(const Bytes& command,
                                   std::size_t max_message_bytes) const override;
  [[nodiscard]] bool takes_space(const Bytes& command) const override;
  [[nodiscard]] partition::Outbox* outbox() override { return &outbox_; }
  void fetch(const Bytes& command) override;
  Result<std::string> apply(const Bytes& command, WallTime stamp) override;
  Result<void> apply_internal(const Bytes& command) override;
  [[nodiscard]] std::uint64_t revision() const override { return state_.rules.revision; }
  [[nodiscard]] std::optional<wire::SessionCounts> sessions() const override;
  [[nodiscard]] bool has_chore() const override { return next_chore(state_.now).has_value(); }
  void fetch_chore() override;
  void do_chore() override;
  void on_current_version() override;
  void advance(PartitionTime now, WallTime wall) override;
  [[nodiscard]] std::optional<PartitionTime> next_due() const override;
  [[nodiscard]] std::vector<LeaseOwnerId> lease_owners() const override;
  void release(LeaseOwnerId lease_owner) override;
  [[nodiscard]] bool releases_when_silent() const override { return true; }
  void on_restored() override;
  [[nodiscard]] partition::Readiness readiness(const Bytes& query) const override;
  void query(const Bytes& query, Completion<Bytes> done) override;
  [[nodiscard]] Bytes save() const override;
  [[nodiscard]] Digest digest() const override;

 private:
  using ByTime = std::set<std::pair<PartitionTime, SessionNumber>>;

  enum class Chore : std::uint8_t {
    lose_front_end,
    read_due_timers,
    read_away_timers,
    take_expiring,
    expire,
    scan,
    fan_out,
    give_back,
    clear_remains,
    put_away,
  };
  /// One subscription that matches a message.
  struct Recipient {
    /// Or a group.
    SessionNumber session;
    wire::Terms terms;
  };
  /// In the order of their sessions.
  using Recipients = std::vector<Recipient>;
  /// Given a postponed message and some of its recipients, with whether those are the last.
  using PieceVisitor = std::function<void(const PostponedMessage&, const Recipients&, bool last)>;
  /// One answer to a `wire::Pull`, in pull.cpp.
  class Puller;

  // session_store.cpp
  /// Marks a session or a group as changed by this entry.
  void touch(SessionNumber number) { touched_.insert(number); }
  /// Ends an entry: gives groups' messages out, and brings the digest and `scanning_` up to date.
  void settle();
  void review(Session& session);
  void review(Group& group);
  /// Logs `text`, unless this kind of line has just been logged.
  void notice(PartitionTime& next, const std::function<std::string()>& text);

  // sessions.cpp: the steps, and a session's life.
  void fetch_session(const std::string& client, const std::string& user);
  void fetch_will(const Bytes& will);
  void take(const wire::Greet& step, Encoder& result);
  void take(const wire::Attach& step, Encoder& result);
  void take(const wire::Detach& step, Encoder& result);
  void take(const wire::Expel& step, Encoder& result);
  void take(const wire::DropRetained& step, Encoder& result);
  /// `admit` refuses it.
  void take(const wire::WillsCarried& /*step*/, Encoder& /*result*/) {}
  void take(Session& session, const wire::AddFilter& step, Encoder& result);
  void take(Session& session, const wire::RemoveFilter& step, Encoder& result);
  void take(Session& session, const wire::Forfeit& step, Encoder& result);
  void take(Session& session, const wire::Relay& step, Encoder& result);
  void take(Session& session, const wire::FreePacket& step, Encoder& result);
  void take(Session& session, const wire::Advance& step, Encoder& result);
  void greet(LeaseOwnerId lease_owner);
  /// The session with this key, after bringing it from the table if it is there. Else null.
  Session* recall(const std::string& key);
  /// Puts a session in the indexes, or takes it out of them and of the state.
  void index(Session& session);
  void drop(Session& session);
  /// Likewise for the indexes of those whose clients are away.
  void index_away(const Session& session);
  void unindex_away(const Session& session);
  /// Detaches the session. Without `sent`, its connection may have sent anything.
  void unhook(Session& session, std::optional<wire::Serial> sent = std::nullopt);
  /// Publishes the will of a detached session, or ends the session, if either is due. False if the
  /// session has ended.
  bool expire(Session& session);
  void end(Session& session);
  void publish_will(Session& session);
  void set_filter(Session& session, const std::string& filter, const wire::Terms& terms);
  void remove_filter(Session& session, const std::string& filter);
  void notify(const Session& session, wire::SessionStoreNotice::Kind kind);

  // fan_out.cpp: finding a message's subscribers.
  void fetch_publication(const wire::Publication& publication);
  /// Says whether any subscription may match.
  bool deliver(const wire::SessionStoreRecord& record, bool retain, SessionNumber origin);
  /// Nothing if more than `most_stored` of the stored filters match. `number` is the message's
  /// place among the postponed ones.
  std::optional<Recipients> recipients_of(std::string_view topic, SessionNumber origin,
                                          std::uint64_t number, std::size_t most_stored);
  /// Keeps the messages that are postponed now from a new subscription.
  void note_newcomer(SessionNumber number, const std::string& filter);
  void defer_scan(Session& session, const std::string& filter, const wire::Terms& terms);
  /// Those that no postponed message is ahead of.
  void start_deferred_scans();
  /// Visits as much of the postponed messages as one chore may give out.
  void for_next_pieces(const PieceVisitor& visit);
  void fetch_postponed();
  void fan_out_postponed();

  // delivery.cpp: backlogs and retained messages.
  /// As `deliver`.
  bool publish(const wire::Publication& publication, SessionNumber origin);
  void give(const wire::SessionStoreRecord& record, bool retain, const Recipients& recipients);
  /// Whether a backlog of this size takes the message. A message that it drops is counted.
  bool has_room(std::uint64_t size, wire::Qos qos, std::string_view name, std::uint64_t& dropped);
  /// Nothing if the session does not take the message.
  std::optional<wire::Serial> enqueue(SessionNumber number, wire::Qos qos, bool retained);
  void count_message();
  void put_item(SessionNumber owner, wire::Serial serial, const Item& item);
  void fetch_item(const std::string& key);
  void erase_item(const std::string& key);
  /// An empty record removes the topic's message. False if that changes nothing.
  bool retain(std::string_view topic, const Bytes& record, std::optional<PartitionTime> due);
  void send_retained(Session& session, const std::string& filter, const wire::Terms& terms);
  /// Adds the listed page of retained messages to the session's first scan.
  void fill_scan(Session& session, const table::Listing& page);

  // shares.cpp
  void join(const Session& session, const std::string& filter);
  void leave(const Session& session, const std::string& filter);
  /// Calls `visit` with the number of each group that the session is in.
  void for_each_group(const Session& session, const std::function<void(SessionNumber)>& visit);
  /// Gives the group's messages to the members that have room.
  void lend(SessionNumber number);
  /// Takes a loan out of the backlog, and lets another member have it.
  void give_back(Backlog& backlog, wire::Serial serial);
  /// Lends a message that is too large for this member to another. False if none is left to try.
  bool pass_loan_on(Session& session, wire::Serial serial);
  void add_loan(Session& member, Loan loan);
  /// Takes back what was not sent, from a session whose client has just left.
  void recall_loans(Session& session);
  /// Then takes back what went out at QoS 1.
  void settle_loans(Session& session);
  /// Whether another member may have this loan, though it may have been sent.
  bool may_repeat(const Loan& loan);

  // chores.cpp. A chore's work follows from the state and from the time before its entry.
  /// How many sessions whose clients are away may stay at hand.
  [[nodiscard]] std::size_t idle_at_hand() const;
  [[nodiscard]] bool is_due(Chore chore, PartitionTime now) const;
  [[nodiscard]] std::optional<Chore> next_chore(PartitionTime now) const;
  [[nodiscard]] std::optional<PartitionTime> away_timers_due() const;
  [[nodiscard]] std::vector<SessionNumber> next_to_expire(PartitionTime now) const;
  [[nodiscard]] std::vector<SessionNumber> next_to_put_away() const;
  [[nodiscard]] std::vector<std::vector<wire::Serial>> next_to_clear() const;
  [[nodiscard]] std::vector<SessionNumber> next_to_scan() const;
  [[nodiscard]] std::vector<SessionNumber> next_to_give_back() const;
  void scan();
  void lose_front_ends(PartitionTime now);
  void take_expiring();
  void clear_remains();
  void put_away(Session& session);

  // pull.cpp and reports.cpp: queries.
  [[nodiscard]] wire::SessionStoreNews news_for(const wire::WatchSessionStore& watch) const;
  void pull(const wire::Pull& request, const Completion<Bytes>& done) const;
  void list(const wire::ListSessions& request, const Completion<Bytes>& done) const;
  void list(const wire::ListRetained& request, const Completion<Bytes>& done) const;
  [[nodiscard]] wire::SessionReport report(const Session& session, bool with_filters) const;

  // migration.cpp
  void migrate(SessionNumber number, const version_1::Store::Session& old);
  /// A message of version 1, which expires by the partition's time.
  [[nodiscard]] Bytes migrate(const Bytes& record, wire::Qos qos) const;
  void release_spooled(Offset offset);

  State state_;
  storage::FileSet& files_;
  table::Table& table_;
  trace::Tracer tracer_;
  /// Exactly one of these two is there: `old_` until the migration.
  std::unique_ptr<version_1::Store> old_;
  std::optional<stream::MessageLog> spool_;
  partition::TableOutbox outbox_;
  StoredFilters stored_filters_{state_.shapes, table_};
  Timers due_timers_{Part::due, state_.due_from, table_};
  Timers away_timers_{Part::away, state_.away_from, table_};

  // These are derived from the state. In `subscriptions_`, a shared filter's one member is its
  // group.
  SubscriptionIndex subscriptions_;
  /// By the keys of their rows.
  std::map<std::string, Session*> by_key_;
  std::map<wire::ConnectionId, Session*> connections_;
  std::map<std::string, SessionNumber> groups_;
  ByTime due_;
  /// Those that can be put away, by when their clients left.
  ByTime idle_;
  /// Those whose first scan is to go on.
  std::set<SessionNumber> scanning_;
  /// See `Session::owes_loans`.
  std::set<SessionNumber> owing_;
  /// Roughly the memory that the filters at hand take.
  std::uint64_t filter_bytes_ = 0;
  /// The sum of the hashes of the sessions at hand and of the groups.
  std::uint64_t sum_ = 0;

  // These last only for the entry being applied.
  PartitionTime time_before_;
  WallTime wall_;
  wire::SessionStoreVersion version_before_;
  std::set<SessionNumber> touched_;
  /// How many subscribers have been given messages.
  std::size_t copies_ = 0;
  /// Nothing has been fetched for the steps of these connections.
  std::set<wire::ConnectionId> just_attached_;

  PartitionTime next_drop_notice_;
  PartitionTime next_expiry_notice_;
  Lifetime lifetime_;
};

/// Checks the properties of a saved state that loading it relies on.
bool is_sound(const SessionStore::Saved& saved);

}  // namespace weir::session_store
