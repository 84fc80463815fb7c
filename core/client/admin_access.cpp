// The parts of `Admin` that let users and nodes in.

#include <utility>

#include "core/client/admin.h"

namespace weir::client {
namespace {

/// How long a node has to show its key. It may not have been started yet.
constexpr Duration kKeyPatience = std::chrono::seconds(2);

}  // namespace

void Admin::add_user(const User& user, const std::optional<std::string>& password,
                     Completion<void> done) {
  if (!password) return order(wire::AddUser{user, std::nullopt}, std::move(done));
  const auto begun = operations_.begin<Verifier>(
      timeout_, [this, user, done = std::move(done)](const Result<Verifier>& verifier) {
        verifier ? order(wire::AddUser{user, *verifier}, done) : done(fail(verifier.error()));
      });
  // The map tells the cluster's id.
  operations_.await_map(*begun.first, {}, [this, name = user.name, password, begun] {
    environment_.tasks.start([&tasks = environment_.tasks, password, finish = begun.second,
                              stretching = new_stretching(cluster_.id(), name),
                              salt = random_bytes(environment_.random, kNonceBytes)] {
      const std::string secret = stretch_password(*password, stretching);
      tasks.post([finish, made = make_verifier(salt, secret, stretching)] { finish(made); });
    });
  });
}

void Admin::add_node(NodeId node, const std::string& address, Completion<void> done) {
  order(wire::AddNode{node, address},
        [this, node, address, done = std::move(done)](const Result<void>& added) {
          added ? admit_node(node, address, done) : done(added);
        });
}

void Admin::admit_node(NodeId node, const std::string& address, Completion<void> done) {
  // Any request makes the client dial, and the node's welcome has its key, whatever the answer.
  const auto begun = operations_.begin<wire::Welcome>(
      kKeyPatience, [this, node, done = std::move(done)](const Result<wire::Welcome>& welcome) {
        if (welcome && welcome->node == node)
          return order(wire::AdmitNode{node, welcome->key}, done);
        const bool closed = !welcome && welcome.error().code == ErrorCode::closed;
        closed ? done(fail(welcome.error())) : done({});
      });
  cluster_.call(address, wire::GetStatus{},
                begun.first->guard([this, address, finish = begun.second](wire::ResponseBody&) {
                  finish(cluster_.welcome_of(address));
                }));
}

}  // namespace weir::client
