#include "core/frontends/gateway.h"

#include <utility>

#include "core/base/assert.h"
#include "core/frontends/pipe.h"
#include "core/node/broker.h"

namespace weir::frontends {
namespace {

Error stopped() { return {ErrorCode::unavailable, "this node has stopped"}; }

}  // namespace

CatalogVersion Gateway::version() const {
  const node::Broker* broker = node_.broker();
  return broker != nullptr && broker->catalog() != nullptr ? broker->catalog()->version
                                                           : CatalogVersion();
}

bool Gateway::fresh() const { return serves() && node_.broker()->fresh(); }

NodeId Gateway::self() const { return serves() ? node_.broker()->profile().member.node : NodeId(); }

bool Gateway::hears(NodeId node) const { return serves() && node_.broker()->stays(node); }

NodeId Gateway::leader_of(GroupId group) const {
  const partition::Replica* replica = serves() ? node_.broker()->replicas().find(group) : nullptr;
  return replica != nullptr ? replica->leader() : NodeId();
}

std::optional<std::uint64_t> Gateway::bytes_of(GroupId group) const {
  const partition::Replica* replica = serves() ? node_.broker()->replicas().find(group) : nullptr;
  return replica != nullptr ? std::optional(replica->report().bytes) : std::nullopt;
}

std::set<std::string> Gateway::namespaces_with(wire::DestinationKind kind) const {
  std::set<std::string> names;
  if (!serves()) return names;
  for (const auto& [name, destination] : node_.broker()->catalog()->destinations) {
    if (destination.kind == kind) names.insert(name.namespace_name);
  }
  return names;
}

wire::Login Gateway::login(const std::optional<wire::UserClaim>& user) const {
  WEIR_ASSERT(serves());
  // The gate lasts as long as the node, also once that has stopped serving.
  return [this, user, &gate = node_.broker()->peers().gate()](Environment,
                                                              const std::string& address) {
    return gate.greet_for_front_end(
        address, [this, address](NodeId node) { return lives_at(node, address); }, user);
  };
}

bool Gateway::lives_at(NodeId node, const std::string& address) const {
  if (!serves()) return false;
  if (address == kOwnNode) return node == self();
  const node::Broker& broker = *node_.broker();
  const auto listed = broker.catalog()->nodes.find(node);
  return address == broker.peers().client_address(node) ||
         (listed != broker.catalog()->nodes.end() && address == listed->second.profile.address);
}

Verifier Gateway::verifier_of(const std::string& user) const {
  WEIR_ASSERT(has_users());
  return node_.broker()->access().verifier_of(user);
}

void Gateway::stretch(const std::string& user, std::string password, std::weak_ptr<void> wanted,
                      Stretcher::Done done) {
  const Stretching stretching = verifier_of(user).stretching_for(user);
  stretcher_.stretch(std::move(password), stretching, std::move(wanted), std::move(done));
}

bool Gateway::has_users() const { return serves() && !node_.broker()->catalog()->accounts.empty(); }

Result<node::Rights> Gateway::rights_of(const node::Credentials& credentials) const {
  if (!serves()) return fail(stopped());
  return node_.broker()->access().rights_of(credentials, admit_anonymous_);
}

Result<const User*> Gateway::admit(const node::Credentials& credentials) const {
  if (!serves()) return fail(stopped());
  return node_.broker()->access().admit(credentials, admit_anonymous_);
}

Result<void> Gateway::check_reading(const node::Rights& rights, wire::DestinationKind kind,
                                    const std::string& name) const {
  if (!serves()) return fail(stopped());
  return node_.broker()->access().check_reading(rights, kind, name);
}

const std::vector<std::string>* Gateway::bindings_of(const wire::DestinationName& name) const {
  if (!serves()) return nullptr;
  const auto& destinations = node_.broker()->catalog()->destinations;
  const auto found = destinations.find(name);
  return found == destinations.end() ? nullptr : &found->second.options.bindings;
}

CatalogVersion Gateway::bindings() const {
  return serves() ? node_.broker()->catalog()->bindings : CatalogVersion();
}

SubscriptionId Gateway::begin_listening(wire::Subscribe request,
                                        std::function<void(const Bytes&)> deliver,
                                        Callback active) {
  if (!serves()) {
    outside_.tasks.post(std::move(active));
    return {};
  }
  std::set<NodeId> nodes;
  for (const auto& [id, node] : node_.broker()->catalog()->nodes) nodes.insert(id);
  return node_.broker()->subscriptions().listen(
      {{}, std::move(request.namespace_name), std::move(request.filters), std::move(request.share)},
      std::move(nodes), std::move(deliver), std::move(active));
}

void Gateway::stop_listening(SubscriptionId id) {
  if (node::Broker* broker = node_.broker()) broker->subscriptions().stop_listening(id);
}

bool Gateway::listens(SubscriptionId id) const {
  return node_.broker() != nullptr && node_.broker()->subscriptions().listens(id);
}

bool Gateway::has_subscriber(const std::string& namespace_name, std::string_view topic) const {
  return node_.broker() != nullptr &&
         node_.broker()->subscriptions().interests().wants(namespace_name, topic);
}

bool Gateway::send_live(const wire::LiveBatch& batch) {
  return node_.broker() != nullptr && node_.broker()->subscriptions().publish(batch, {});
}

void Gateway::connect(const std::string& address, Completion<std::unique_ptr<Socket>> done) {
  if (address != kOwnNode &&
      (node_.broker() == nullptr || address != node_.broker()->profile().address)) {
    return outside_.network.connect(address, std::move(done));
  }
  outside_.tasks.post(lifetime_.guard([this, done = std::move(done)] {
    node::Broker* broker = node_.broker();
    if (broker == nullptr) return done(fail(stopped()));
    auto [ours, theirs] = make_pipe(outside_.tasks, wire::certified_name(self()));
    broker->accept(std::move(theirs));
    done(std::move(ours));
  }));
}

}  // namespace weir::frontends
