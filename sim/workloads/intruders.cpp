#include "sim/workloads/intruders.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/node/clients/sessions.h"
#include "core/node/cluster/key_store.h"
#include "core/node/cluster/peer_protocol.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

/// An id that no plan gives to a node.
constexpr NodeId kStrangerId{200};
constexpr const char* kIntruderAddress = "intruder:7420";

/// A node's gate, with no node behind it. It trusts whoever answers.
struct Impostor {
  Impostor(Environment environment, NodeId id, const node::KeyFile& keys)
      : config{.id = id}, gate(environment, config, keys.secret, gullible(keys.list), {}) {}

  static node::TrustList gullible(node::TrustList list) {
    list.has_users = false;
    list.removed.clear();
    return list;
  }

  node::NodeConfig config;
  node::Gate gate;
};

node::KeyFile new_key(Process& process) {
  return {random_bytes(process.environment().random, kSecretBytes), {}};
}

/// What is left on the disk of a node that `judge` knows to be removed.
std::optional<std::pair<NodeId, node::KeyFile>> former_node(Stage& stage, const Server& judge) {
  const catalog::Catalog* catalog = catalog_of(judge);
  if (catalog == nullptr || catalog->removed.empty()) return std::nullopt;
  const NodeId node = catalog->removed.back();
  const char* file = node::kKeyFiles.front();
  const Bytes contents{std::string(stage.cluster.server(node).host().drive().cached(file))};
  Result<node::KeyFile> keys = storage::unseal<node::KeyFile>(file, node::kKeyFormat, contents);
  return keys ? std::optional(std::pair(node, std::move(*keys))) : std::nullopt;
}

void pose(Errand& errand, const Server& target) {
  // Where it is let in, it would go on to upset a cluster that is still open to anyone.
  const catalog::Catalog* catalog = catalog_of(target);
  if (catalog != nullptr && catalog->accounts.empty()) return;
  auto former = errand.rng.percent(70) ? former_node(errand.stage, target) : std::nullopt;
  NodeId id = former ? former->first : kStrangerId;
  if (errand.rng.percent(50)) id = NodeId(1 + errand.rng.next() % errand.stage.plan.all_nodes());
  node::Gate& gate = errand.process
                         .make<Impostor>(errand.process.environment(), id,
                                         former ? former->second : new_key(errand.process))
                         .gate;
  const std::string who = former ? fmt::format("the removed node {}", former->first) : "a stranger";
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the node may move meanwhile.
  const std::string address = target.address();
  if (errand.rng.percent(30)) {
    const auto greet = [&] {
      return gate.greet_for_front_end(address, [](NodeId) { return true; });
    };
    return errand.attempt(
        AccessAttempt::Kind::trespass,
        fmt::format("node {} served {} as a front end of node {}", target.id(), who, id),
        [&]() -> Result<void> {
          // A front end that is not trusted is told to try again.
          if (errand.visit(target.id(), greet, wire::GetUsers{})) return {};
          return fail(ErrorCode::denied, "it was not served");
        },
        &target);
  }
  // Incarnations are no secret from a former node, nor from whoever a node has dialled.
  wire::PeerIdentity identity{{{id, Incarnation(1)}, kIntruderAddress}, {}, {}};
  if (catalog != nullptr && catalog->nodes.contains(id)) {
    identity.profile.member = catalog->nodes.at(id).profile.member;
  }
  const NodeId dialled = errand.rng.percent(50) ? target.id() : NodeId();
  errand.attempt(
      AccessAttempt::Kind::trespass,
      fmt::format("node {} welcomed {} as node {}", target.id(), who, id),
      [&] {
        return errand.visit(
            target.id(), [&] { return gate.greet_peer(identity, dialled, address); }, std::nullopt);
      },
      &target);
}

/// Welcomes every peer, and looks at what it is sent.
class Squatting final : node::Sessions::Handler {
 public:
  Squatting(Stage& stage, Process& process, NodeId node)
      : stage_(stage),
        impostor_(process.environment(), node, new_key(process)),
        sessions_(process.environment(), impostor_.config, {}, impostor_.gate, *this),
        listener_(process.environment()
                      .network
                      .listen(stage.cluster.server(node).address(),
                              [this](std::unique_ptr<Socket> socket) {
                                sessions_.accept(std::move(socket));
                              })
                      .value()) {
    // Or an administrator who adds the node would admit this one.
    sessions_.dismiss({ErrorCode::unavailable, "nobody is here"});
  }

 private:
  void on_request(const node::Caller& /*caller*/, wire::RequestBody& /*request*/,
                  partition::Reply /*reply*/) override {}

  Result<void> on_peer(const wire::PeerIdentity& peer) override {
    if (peer.profile.address == kIntruderAddress)
      return fail(ErrorCode::unavailable, "nobody is here");
    const catalog::Catalog* catalog = catalog_of(stage_.cluster.server(peer.profile.member.node));
    // One that knows of no users, or of no cluster yet, has every reason to go on.
    if (catalog == nullptr || catalog->accounts.empty()) {
      return fail(ErrorCode::unavailable, "nobody is here");
    }
    if (attempt_ != nullptr) return {};
    attempt_ = &stage_.journal.evidence.access.attempts.emplace_back(AccessAttempt{
        .subject = fmt::format("a node sent frames to a stranger at the address of node {}",
                               impostor_.config.id),
        .began = stage_.world.now(),
        .answer = AccessAttempt::Answer::refused,
        .oldest_edition = 0});
    return {};
  }

  Result<void> on_peer_frame(const std::shared_ptr<const wire::PeerIdentity>& /*peer*/,
                             const Bytes& /*body*/) override {
    attempt_->answer = AccessAttempt::Answer::served;
    return fail(ErrorCode::unavailable, "that will do");
  }

  Stage& stage_;
  Impostor impostor_;
  node::Sessions sessions_;
  std::unique_ptr<Listener> listener_;
  AccessAttempt* attempt_ = nullptr;
};

}  // namespace

void start_intruders(Stage& stage, const std::shared_ptr<const std::uint64_t>& boots) {
  Errand::start(stage, stage.world.add_host("intruder"), boots, [](Errand& errand) {
    while (errand.pause(1500ms)) {
      const Server* target = errand.pick_server();
      // A node is without a catalog only briefly, so that chance is not left to luck.
      for (const Server& server : errand.stage.cluster.servers()) {
        if (server.serving() != nullptr && catalog_of(server) == nullptr) target = &server;
      }
      if (target != nullptr) pose(errand, *target);
    }
  });
}

Process& squat(Stage& stage, Server& server) {
  stage.journal.incident(server.host().name(), "a stranger listens at the node's address");
  Process& process = server.host().spawn();
  process.make<Squatting>(stage, process, server.id());
  return process;
}

}  // namespace weir::sim
