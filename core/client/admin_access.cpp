// The parts of `Admin` and `Client` that let users and nodes in.

#include <fmt/core.h>

#include <utility>

#include "core/client/admin.h"
#include "core/client/bridge.h"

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
                              stretching = chosen_stretching(cluster_.id(), name, *password),
                              salt = random_bytes(environment_.random, kNonceBytes)] {
      const std::string secret = stretch_password(*password, stretching);
      tasks.post([finish, made = make_scram_verifier(salt, secret, stretching)] { finish(made); });
    });
  });
}

void Admin::add_users(std::vector<NewUser> users, Completion<void> done) {
  const auto add = [this, done](Result<wire::AddUsers> all) {
    if (!all) return done(fail(all.error()));
    add_in_batches(std::make_shared<const wire::AddUsers>(std::move(*all)), 0, done);
  };
  // The map tells the cluster's id.
  operations_.await_map(
      timeout_, {},
      [this, add, done = std::move(done),
       all = std::make_shared<const std::vector<NewUser>>(std::move(users))](
          const Result<void>& mapped) { mapped ? hash_passwords(*all, add) : done(mapped); });
}

void Admin::hash_passwords(const std::vector<NewUser>& users, Completion<wire::AddUsers> done) {
  if (!stretcher_) stretcher_.emplace(environment_.tasks, environment_.random);
  const auto command = std::make_shared<wire::AddUsers>();
  command->entries.resize(users.size());
  // Thousands of chosen passwords take minutes, and wait for no node, so no timeout applies.
  const auto begun = operations_.begin<void>(
      kLongestWait, [command, done = std::move(done)](const Result<void>& hashed) {
        done(hashed.map([&command] { return std::move(*command); }));
      });
  const Callback one_done = after_calls(users.size(), [finish = begun.second] { finish({}); });
  for (std::size_t i = 0; i < users.size(); ++i) {
    const NewUser& added = users[i];
    wire::AddUsers::Entry& entry = command->entries[i];
    entry.user = added.user;
    entry.keeps_password = std::holds_alternative<KeepPassword>(added.password);
    const auto hash_with = [&](const std::string& password, const Stretching& stretching,
                               auto make) {
      stretcher_->stretch(
          password, stretching, command,
          [&entry, one_done, stretching, make,
           salt = random_bytes(environment_.random, kNonceBytes)](const std::string& secret) {
            entry.password = make(salt, secret, stretching);
            one_done();
          });
    };
    if (const auto* generated = std::get_if<GeneratedPassword>(&added.password)) {
      hash_with(generated->text(), new_stretching(cluster_.id(), added.user.name), &make_verifier);
    } else if (const auto* chosen = std::get_if<std::string>(&added.password)) {
      hash_with(*chosen, chosen_stretching(cluster_.id(), added.user.name, *chosen),
                &make_scram_verifier);
    } else {
      one_done();
    }
  }
}

void Admin::add_in_batches(const std::shared_ptr<const wire::AddUsers>& all, std::size_t first,
                           const Completion<void>& done) {
  if (first == all->entries.size()) return done({});
  wire::AddUsers batch;
  std::size_t end = first;
  for (std::size_t bytes = 0; end < all->entries.size(); ++end) {
    bytes += encode(all->entries[end]).size();
    if (bytes > wire::kMaxBatchBytes && end > first) break;
    batch.entries.push_back(all->entries[end]);
  }
  order(std::move(batch), [this, all, first, end, done](const Result<void>& added) {
    if (added) return add_in_batches(all, end, done);
    if (first == 0) return done(added);
    done(fail(added.error().code,
              fmt::format("{}; the first {} users were added", added.error().message, first)));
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

namespace weir {

Result<std::vector<GeneratedPassword>> Client::generate_passwords(std::size_t count) {
  using Passwords = std::vector<GeneratedPassword>;
  // Only the loop may draw random numbers.
  return core_->bridge().call<Passwords>([count, &random = core_->bridge().environment().random](
                                             client::Session&, const Completion<Passwords>& done) {
    Passwords made;
    while (made.size() < count) made.push_back(GeneratedPassword(generate_password(random)));
    done(std::move(made));
  });
}

Result<void> Client::add_users(std::vector<NewUser> users) {
  for (const NewUser& added : users) {
    if (const auto* chosen = std::get_if<std::string>(&added.password);
        chosen != nullptr && chosen->empty()) {
      return fail(ErrorCode::invalid_argument,
                  fmt::format("the password of the user '{}' is empty", added.user.name));
    }
  }
  if (users.empty()) return {};
  return core_->bridge().call(&client::Admin::add_users, std::move(users));
}

}  // namespace weir
