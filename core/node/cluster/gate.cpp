#include "core/node/cluster/gate.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

namespace weir::node {
namespace {

constexpr std::size_t kRememberedAgreements = 4 * wire::kMaxNodes;

}  // namespace

class Gate::Dialling final : public wire::Handshake {
 public:
  Dialling(Gate& gate, wire::Hello greeting, std::string address,
           std::function<bool(NodeId)> expected)
      : Handshake(std::move(greeting)),
        gate_(gate),
        address_(std::move(address)),
        expected_(std::move(expected)) {}

  void answer(const wire::Challenge& challenge, const std::optional<std::string>& certified,
              Completion<wire::Proof> done) override {
    done(prove(challenge, certified));
  }

  [[nodiscard]] Result<void> check_listener() const override {
    if (!listener_) return fail(ErrorCode::unavailable, "it has proved no key");
    // A front end's request may yet succeed elsewhere, or later.
    return gate_.judge(*listener_).map_error([](Error why) {
      return Error{ErrorCode::unavailable, std::move(why.message)};
    });
  }

  void on_goodbye(const Error& why) override {
    if (why.code == ErrorCode::aborted && hello().peer && check_listener()) {
      gate_.events_.removed(why);
    }
  }

 private:
  Result<wire::Proof> prove(const wire::Challenge& challenge,
                            const std::optional<std::string>& certified) {
    if (!challenge.node) return fail(ErrorCode::protocol, "it claims no key");
    if (!expected_(challenge.node->node)) {
      return fail(ErrorCode::unavailable, fmt::format("it is node {}", challenge.node->node));
    }
    return gate_.begin(hello(), challenge, Role::dialler).and_then([&](const Exchange& exchange) {
      return gate_.verify(exchange, Role::listener, challenge.proof, certified)
          .map([&](ProvenNode proven) {
            listener_ = std::move(proven);
            gate_.pin(address_, listener_->claim);
            // The proof goes even to a listener that is not trusted. It is of no use to anyone
            // else, and it tells a node that has lost its directory that its cluster still exists.
            return gate_.prove(exchange, Role::dialler);
          });
    });
  }

  Gate& gate_;
  std::string address_;
  std::function<bool(NodeId)> expected_;
  std::optional<ProvenNode> listener_;
};

Gate::Gate(Environment environment, const NodeConfig& config, std::string_view secret,
           TrustList list, Events events)
    : environment_(environment),
      config_(config),
      key_(secret),
      list_(std::move(list)),
      events_(std::move(events)),
      news_(environment.clock.now()) {}

void Gate::follow(const catalog::Catalog& catalog) {
  // The list is stored apart from the catalog, so after a restart it may be the newer of the two.
  // And a node that founds a cluster by mistake must not open the one whose key it holds.
  if (catalog.cluster == list_.cluster ? catalog.version <= list_.version
                                       : list_.has_users && catalog.accounts.empty()) {
    return;
  }
  TrustList next = TrustList::of(catalog);
  list_.version = next.version;
  if (next == list_) return;
  list_ = std::move(next);
  events_.changed();
  review_();
}

Result<void> Gate::judge(const ProvenNode& node) const {
  const wire::NodeClaim& other = node.claim;
  if (other.node == config_.id && other.key == key()) return {};
  if (list_.cluster == ClusterId()) {
    const auto is_other = [&other](const auto& each) {
      return each.second.node == other.node && each.second.key == other.key;
    };
    const bool alone = config_.join.empty() && config_.peers.size() < 2;
    if (alone || std::ranges::any_of(pinned_, is_other)) return {};
    return fail(ErrorCode::unavailable,
                fmt::format("node {} is new, and so far trusts only the nodes that answer at its "
                            "--join or --peers",
                            config_.id));
  }
  const bool lost = environment_.clock.now() - news_ > 2 * config_.tuning.link_timeout;
  if (list_.admits(node, lost)) return {};
  if (std::ranges::binary_search(list_.removed, other.node)) {
    // A node of another cluster must not stop because this cluster has removed a node of the same
    // id.
    const bool ours = other.cluster == ClusterId() || other.cluster == list_.cluster;
    return fail(
        ours ? ErrorCode::aborted : ErrorCode::denied,
        fmt::format("node {} has been removed from {} cluster, and its id is never used again",
                    other.node, ours ? "its" : "this"));
  }
  return fail(ErrorCode::denied,
              fmt::format("the cluster has users, and has not admitted this node {}", other.node));
}

wire::NodeClaim Gate::claim() const { return {config_.id, key(), list_.cluster, list_.era()}; }

wire::Hello Gate::greeting() {
  wire::Hello hello = wire::hello();
  hello.nonce = random_bytes(environment_.random, kNonceBytes);
  hello.node = claim();
  return hello;
}

std::unique_ptr<wire::Handshake> Gate::greet_peer(const wire::PeerIdentity& self, NodeId node,
                                                  const std::string& address) {
  wire::Hello hello = greeting();
  hello.peer = self;
  hello.knocks = node == NodeId();
  return std::make_unique<Dialling>(*this, std::move(hello), address, [node](NodeId answered) {
    return node == NodeId() || node == answered;
  });
}

std::unique_ptr<wire::Handshake> Gate::greet_for_front_end(const std::string& address,
                                                           std::function<bool(NodeId)> expected,
                                                           std::optional<wire::UserClaim> user) {
  wire::Hello hello = greeting();
  hello.user = std::move(user);
  return std::make_unique<Dialling>(*this, std::move(hello), address, std::move(expected));
}

void Gate::pin(const std::string& address, const wire::NodeClaim& listener) {
  if (list_.cluster != ClusterId()) return;
  if (address != config_.join &&
      std::ranges::find(config_.peers, address, &Peer::address) == config_.peers.end()) {
    return;
  }
  pinned_[address] = listener;
  review_();
}

Result<Gate::Exchange> Gate::begin(const wire::Hello& hello, const wire::Challenge& challenge,
                                   Role role) {
  const wire::NodeClaim& other = role == Role::dialler ? *challenge.node : *hello.node;
  auto agreed = agreed_.find(other.key);
  if (agreed == agreed_.end()) {
    std::optional<std::string> shared = key_.agree_with(other.key);
    if (!shared) return fail(ErrorCode::protocol, "a node's key is not one of X25519");
    if (agreed_.size() >= kRememberedAgreements) agreed_.clear();
    agreed = agreed_.emplace(other.key, std::move(*shared)).first;
  }
  // Field by field, since a later version may append to the structs.
  const auto fields = [](const wire::NodeClaim& each) {
    return std::tuple(each.node, each.key, each.cluster, each.era);
  };
  std::optional<std::string> address;
  if (hello.peer) address = hello.peer->profile.address;
  return Exchange{other, agreed->second,
                  encode_string(std::tuple(fields(*hello.node), hello.nonce, hello.knocks, address,
                                           fields(*challenge.node), challenge.nonce)) +
                      (hello.user ? encode_string(hello.user->name) : "")};
}

wire::Proof Gate::prove(const Exchange& exchange, Role role) const {
  const std::string statement = encode_string(role) + exchange.transcript;
  wire::Proof proof{hmac(exchange.shared, statement), std::min(list_.era(), exchange.other.era)};
  if (const auto secret = list_.secret_of(proof.era, config_.id, exchange.other.node)) {
    proof.of_era = hmac(*secret, statement);
  }
  return proof;
}

Result<ProvenNode> Gate::verify(const Exchange& exchange, Role role, const wire::Proof& proof,
                                const std::optional<std::string>& certified) const {
  const NodeId node = exchange.other.node;
  const std::string statement = encode_string(role) + exchange.transcript;
  if (!same_secret(proof.of_secret, hmac(exchange.shared, statement))) {
    return fail(ErrorCode::protocol, fmt::format("node {} lacks the key that it claims", node));
  }
  ProvenNode proven{exchange.other,
                    config_.peers_prove_identity && certified == wire::certified_name(node)};
  const auto secret = list_.secret_of(proof.era, config_.id, node);
  if (secret && same_secret(proof.of_era, hmac(*secret, statement))) proven.era = proof.era;
  return proven;
}

Result<Gate::Exchange> Gate::challenge(const wire::Hello& hello, wire::Challenge& challenge) {
  challenge.node = claim();
  Result<Exchange> exchange = begin(hello, challenge, Role::listener);
  if (exchange) challenge.proof = prove(*exchange, Role::listener);
  return exchange;
}

void Gate::note_peer(const std::shared_ptr<const wire::PeerIdentity>& identity, ProvenNode proven) {
  std::erase_if(peers_, [](const auto& each) { return each.second.identity.expired(); });
  peers_[identity->profile.member.node] = {identity, std::move(proven)};
}

std::vector<catalog::ControllerCommand> Gate::with_keys(
    const catalog::Catalog& catalog, std::vector<catalog::ControllerCommand> commands) {
  catalog::Rekey rekey;
  const auto record = [&](NodeId node, const std::string& proved) {
    const auto known = catalog.keyring.keys.find(node);
    if (known == catalog.keyring.keys.end()) return rekey.changes.push_back({node, {}, proved});
    if (known->second != proved) rekey.changes.push_back({node, known->second, proved});
  };
  if (catalog.nodes.contains(config_.id)) record(config_.id, key());
  // The node's own list may lag behind this catalog, and still hold a key that has been replaced.
  const TrustList latest = TrustList::of(catalog);
  for (const auto& [node, peer] : peers_) {
    const auto identity = peer.identity.lock();
    if (!identity || !judge(peer.proven) || !latest.admits(peer.proven, /*lost=*/false)) continue;
    const Member member = identity->profile.member;
    const auto enrols = [member](const catalog::ControllerCommand& command) {
      const auto* profile = std::get_if<wire::NodeProfile>(&command);
      return profile != nullptr && profile->member == member;
    };
    if ((member.incarnation != Incarnation() && catalog.current(member)) ||
        std::ranges::any_of(commands, enrols)) {
      record(node, peer.proven.claim.key);
    }
  }
  const bool removes = std::ranges::any_of(commands, [](const catalog::ControllerCommand& command) {
    return std::holds_alternative<catalog::Forget>(command);
  });
  if (!catalog.accounts.empty() && (removes || catalog.keyring.secrets.empty())) {
    rekey.secret = random_bytes(environment_.random, kSecretBytes);
  }
  if (removes || !rekey.changes.empty() || !rekey.secret.empty()) {
    commands.emplace_back(std::move(rekey));
  }
  return commands;
}

}  // namespace weir::node
