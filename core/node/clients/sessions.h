#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "core/node/clients/access.h"
#include "core/node/clients/authenticator.h"
#include "core/node/clients/budget.h"
#include "core/node/readings.h"
#include "core/partition/context.h"
#include "core/wire/connection.h"

namespace weir::node {

/// The connections that others have made to this node: their handshake, their limits, and their
/// end. A client that sends faster than it is answered, or does not read, is no longer read.
class Sessions {
 public:
  class Handler : public Interface {
   public:
    virtual void on_request(const Caller& caller, wire::RequestBody& request,
                            partition::Reply reply) = 0;
    /// A client that has subscribed, or named a lease owner, has gone.
    virtual void on_disconnect(partition::SessionId /*session*/) {}
    /// Such a client has been silent for the claim timeout.
    virtual void on_silence(partition::SessionId /*session*/) {}
    /// As `Access::verifier_of`.
    [[nodiscard]] virtual Verifier verifier_of(const std::string& /*user*/) const { return {}; }
    /// The gate has let this peer in. An error still refuses the connection.
    virtual Result<void> on_peer(const wire::PeerIdentity& peer) = 0;
    virtual Result<void> on_peer_frame(const std::shared_ptr<const wire::PeerIdentity>& peer,
                                       const Bytes& body) = 0;
  };

  Sessions(Environment environment, const NodeConfig& config, trace::Tracer tracer, Gate& gate,
           Handler& handler);

  void accept(std::unique_ptr<Socket> socket);
  /// Sends signs of life, and closes the connections that give none.
  void tick();
  /// Says goodbye to every client, and takes no more.
  void dismiss(const Error& why);

  /// Whether a client waits for an answer, other than to a poll.
  [[nodiscard]] bool owes_answers() const;
  /// Whether the transport has taken all that was sent.
  [[nodiscard]] bool flushed() const;
  [[nodiscard]] std::size_t clients() const { return clients_; }
  [[nodiscard]] std::size_t bytes_held() const { return budget_.used(); }
  [[nodiscard]] const Traffic& traffic() const { return traffic_; }

 private:
  using SessionId = partition::SessionId;

  /// A peer is `awaiting_trust` once it has proved its key, until the gate can tell whether that
  /// key is trusted.
  enum class State : std::uint8_t { greeting, awaiting_trust, client, peer, refused };

  struct Session {
    std::unique_ptr<wire::Connection> connection;
    State state = State::greeting;
    MonotonicTime since;
    /// Null until the hello has arrived.
    std::unique_ptr<Authenticator> authenticator;
    std::shared_ptr<const wire::PeerIdentity> peer;
    Caller caller;
    /// The session has a subscription or a lease owner, which must be released when it closes.
    bool needs_release = false;
    bool silent = false;
    std::size_t requests = 0;
    /// Long polls are counted apart from `requests`, or they could keep out the write that they
    /// wait for.
    std::size_t polls = 0;
    std::size_t request_bytes = 0;
    /// Its part of the budget's buffers, and when it last sent a whole frame or took its replies.
    std::size_t buffered = 0;
    MonotonicTime moved;
  };

  void on_frame(Session& session, const Bytes& body);
  Result<void> on_peer_frame(Session& session, const Bytes& body);
  Result<void> greet(Session& session, wire::Hello hello);
  Result<void> on_proof(Session& session, const wire::Proof& proof);
  Result<void> admit_client(Session& session);
  /// Leaves the session `awaiting_trust` while the gate cannot tell.
  Result<void> admit_peer(Session& session);
  void welcome(Session& session, std::size_t frame_limit);
  /// Whether the session's password may have been proved against another hash than the user's
  /// present one. If so, the client has been asked to prove it again.
  bool renews_login(Session& session);
  /// Judges the peers again.
  void review();
  void serve(Session& session, wire::Request& request, std::size_t bytes);
  void respond(SessionId id, std::size_t request_bytes, bool poll, wire::RequestId request,
               wire::ResponseBody&& response);
  void count(const wire::ResponseBody& response, std::size_t request_bytes);
  void throttle(Session& session);
  void account(Session& session);
  void shed();
  /// Closes a connection that has had its time to become a client or a peer. False if none has.
  bool make_room();
  /// Logs how the node has been defending itself, though not often.
  void report(MonotonicTime now);
  void refuse(Session& session, const Error& why);
  void close(SessionId id);
  [[nodiscard]] bool expired(const Session& session, MonotonicTime now) const;

  Environment environment_;
  const NodeConfig& config_;
  trace::Tracer tracer_;
  Gate& gate_;
  Handler& handler_;
  SessionId last_id_;
  std::map<SessionId, Session> sessions_;
  /// The sessions that have not been welcomed.
  std::set<SessionId> strangers_;
  std::size_t clients_ = 0;
  std::optional<Error> dismissal_;
  Budget budget_;
  Deferred shed_;
  Deferred review_;
  Traffic traffic_;
  /// As of the last report.
  Traffic reported_traffic_;
  std::uint64_t unreported_refusals_ = 0;
  std::optional<MonotonicTime> reported_;
  Lifetime lifetime_;
};

}  // namespace weir::node
