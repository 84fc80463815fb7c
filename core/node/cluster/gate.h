#pragma once

// How two nodes prove their keys to each other:
//
//   dialler                                            listener
//      | -- Hello: its claim, and a nonce ----------------> |
//      | <- Challenge: its claim, a nonce, and its proof -- |
//      | -- Proof ----------------------------------------> |
//      | <- Welcome --------------------------------------- |
//
// A proof is an HMAC of both claims, both nonces and the prover's role, under the secret on which
// the two keys agree. So it is good for one connection between these two keys. A dialler gives its
// proof only to the node that it meant to reach, so a stranger at a dead node's address cannot pass
// it on to a live one.
//
// The handshake only shows what the other side holds. Whether that suffices
// (core/node/cluster/trust.h) is asked again for as long as the connection lasts.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/callbacks.h"
#include "core/machines/catalog/machine.h"
#include "core/node/cluster/trust.h"
#include "core/node/config.h"
#include "core/wire/handshake.h"

namespace weir::node {

/// A node's key, and its judgement of other nodes. It outlives the node's incarnations.
class Gate {
 public:
  struct Events {
    /// `list()` has changed in more than its version.
    Callback changed = [] {};
    /// A trusted node says that this one has been removed.
    std::function<void(const Error&)> removed = [](const Error&) {};
  };

  enum class Role : std::uint8_t { dialler, listener };

  /// Both sides' view of one handshake.
  struct Exchange {
    wire::NodeClaim other;
    /// The secret on which the two keys agree.
    std::string shared;
    std::string transcript;
  };

  Gate(Environment environment, const NodeConfig& config, std::string_view secret, TrustList list,
       Events events);

  [[nodiscard]] const std::string& key() const { return key_.public_key(); }
  [[nodiscard]] const TrustList& list() const { return list_; }
  void follow(const catalog::Catalog& catalog);
  /// The node has news of the catalog now.
  void note_news() { news_ = environment_.clock.now(); }
  /// `review` is called whenever `judge` may have a new answer. It replaces the one before.
  void on_review(Callback review) { review_ = std::move(review); }

  /// A refusal is `aborted` for a removed node, `unavailable` if this node cannot tell yet, and
  /// otherwise `denied`.
  [[nodiscard]] Result<void> judge(const ProvenNode& node) const;

  /// Dials a peer. If `node` is zero it only knocks: whichever node answers is to dial back.
  std::unique_ptr<wire::Handshake> greet_peer(const wire::PeerIdentity& self, NodeId node,
                                              const std::string& address);
  /// Dials for a front end. `expected` says whether a node belongs at that address.
  std::unique_ptr<wire::Handshake> greet_for_front_end(const std::string& address,
                                                       std::function<bool(NodeId)> expected,
                                                       std::optional<wire::UserClaim> user = {});

  /// The listener's first step. `hello` has a node's claim.
  Result<Exchange> challenge(const wire::Hello& hello, wire::Challenge& challenge);
  /// Checks the proof of the other side, which has this `role`.
  [[nodiscard]] Result<ProvenNode> verify(const Exchange& exchange, Role role,
                                          const wire::Proof& proof,
                                          const std::optional<std::string>& certified) const;

  /// Remembers a peer's key for as long as something holds its identity.
  void note_peer(const std::shared_ptr<const wire::PeerIdentity>& identity, ProvenNode proven);
  /// Adds to the controller's commands the keys and the secret that must take effect with them.
  std::vector<catalog::ControllerCommand> with_keys(
      const catalog::Catalog& catalog, std::vector<catalog::ControllerCommand> commands);

 private:
  class Dialling;

  struct NotedPeer {
    std::weak_ptr<const wire::PeerIdentity> identity;
    ProvenNode proven;
  };

  [[nodiscard]] wire::NodeClaim claim() const;
  [[nodiscard]] wire::Hello greeting();
  Result<Exchange> begin(const wire::Hello& hello, const wire::Challenge& challenge, Role role);
  [[nodiscard]] wire::Proof prove(const Exchange& exchange, Role role) const;
  /// A node with no list believes the addresses in its configuration, and nothing else.
  void pin(const std::string& address, const wire::NodeClaim& listener);

  Environment environment_;
  const NodeConfig& config_;
  KeyPair key_;
  TrustList list_;
  Events events_;
  Callback review_ = [] {};
  /// When the node last had news of the catalog, or else when it started.
  MonotonicTime news_;
  /// By configured address, the node that last answered there.
  std::map<std::string, wire::NodeClaim> pinned_;
  /// By public key. An agreement costs far more than the rest of a handshake.
  std::map<std::string, std::string> agreed_;
  std::map<NodeId, NotedPeer> peers_;
};

}  // namespace weir::node
