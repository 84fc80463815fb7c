#include "sim/workloads/users.h"

#include <algorithm>
#include <map>

#include "core/client/session.h"
#include "core/node/broker.h"
#include "sim/workloads/access.h"
#include "sim/workloads/intruders.h"
#include "sim/workloads/workloads.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

/// The instances of an application share a user, as their effects are that user's.
std::string user_name_in(const std::string& namespace_name) { return "app-" + namespace_name; }

User user_for(const Plan& plan, const std::string& home) {
  // Unlike "#", this makes the nodes look at each message's topic.
  User user{user_name_in(home), home, {{Right::consume, home}, {Right::publish, home, "+/#"}}};
  for (const std::string_view log : kLogStreams) {
    user.grants.push_back({Right::publish, home, std::string(log)});
  }
  const auto administers = [](const TaskPlan& task) {
    return task.mischief_percent > 0 &&
           (task.workload == Workload::inspect || task.workload == Workload::oversee);
  };
  if (std::ranges::any_of(plan.clients, [&](const ClientPlan& client) {
        return client.options.namespace_name == home &&
               std::ranges::any_of(client.tasks, administers);
      })) {
    user.grants.push_back({Right::admin, home});
  }
  return user;
}

/// Checks the nodes now and then. Admits a node with a new directory, as its log asks an
/// administrator to do, and gives the addresses of nodes that are down to strangers.
class Doorkeeper : public std::enable_shared_from_this<Doorkeeper> {
 public:
  explicit Doorkeeper(Stage& stage)
      : stage_(stage),
        host_(stage.world.add_host("doorkeeper")),
        rng_(stage.world.rng("squatters")) {
    stage.world.fabric().certify(host_.id(), kOperatorName);
  }

  void start() {
    for (Server& server : stage_.cluster.servers()) {
      server.on_boot = [self = shared_from_this(), node = server.id()] {
        ++*self->boots_;
        self->evict(node);
      };
    }
    look();
  }

  [[nodiscard]] std::shared_ptr<const std::uint64_t> boots() const { return boots_; }

 private:
  void look() {
    stage_.world.poll_after(400ms, [self = shared_from_this()] { self->look(); });
    const catalog::Catalog* newest = nullptr;
    for (const Server& server : stage_.cluster.servers()) {
      const catalog::Catalog* catalog = catalog_of(server);
      if (catalog != nullptr && (newest == nullptr || catalog->version > newest->version)) {
        newest = catalog;
      }
    }
    for (Server& server : stage_.cluster.servers()) {
      if (stage_.faults_over) evict(server.id());
      if (newest == nullptr || newest->accounts.empty()) continue;
      if (awaits_admission(server, *newest)) admit(server.id());
      if (!stage_.faults_over && server.started() && server.process() == nullptr &&
          !squatters_.contains(server.id()) && rng_.percent(15)) {
        squatters_[server.id()] = &squat(stage_, server);
      }
    }
  }

  void evict(NodeId node) {
    if (const auto squatter = squatters_.extract(node)) squatter.mapped()->kill();
  }

  /// Only a node whose key is not recorded is helped. One that has cleared its directory, or has
  /// been away, must come back by itself.
  static bool awaits_admission(const Server& server, const catalog::Catalog& catalog) {
    const std::optional<std::string> key = server.public_key();
    if (!key || std::ranges::binary_search(catalog.removed, server.id())) return false;
    const auto recorded = catalog.keyring.keys.find(server.id());
    return recorded == catalog.keyring.keys.end() || recorded->second != *key;
  }

  void admit(NodeId node) {
    if (!admitting_.insert(node).second) return;
    Errand::start(stage_, host_, boots_, [self = shared_from_this(), node](Errand& errand) {
      auto& session = errand.process.make<client::Session>(errand.process.environment(),
                                                           guarded_options(errand.stage));
      const Result<void> admitted = errand.await<void>([&](auto done) {
        session.admin().admit_node(node, errand.stage.cluster.server(node).address(), done);
      });
      errand.stage.journal.note(
          self->host_.name(),
          fmt::format("admits node {}: {}", node, admitted ? "done" : admitted.error().message));
      self->admitting_.erase(node);
    });
  }

  Stage& stage_;
  Host& host_;
  Rng rng_;
  std::shared_ptr<std::uint64_t> boots_ = std::make_shared<std::uint64_t>();
  std::set<NodeId> admitting_;
  std::map<NodeId, Process*> squatters_;
};

void create_guarded_stream(Errand& errand) {
  auto& client =
      errand.process.make<Client>(errand.process.environment(), guarded_options(errand.stage));
  for (;; errand.process.doze(kRetryPause)) {
    const Result<StreamInfo> made = client.create_stream({kGuardedStream, {kGuardedBinding}});
    if (made || made.error().code == ErrorCode::already_exists) break;
  }
  errand.stage.users_exist = true;
  start_access_tasks(errand.stage, errand.boots);
  start_intruders(errand.stage, errand.boots);
}

void try_removing_last_user(Stage& stage, Session& session) {
  const Duration began = stage.world.now();
  const Result<void> removed = session.client().remove_user(kOperatorName);
  if (!removed && removed.error().code != ErrorCode::invalid_argument) return;
  stage.journal.evidence.access.attempts.push_back(
      {.subject = "the last of them could be removed",
       .began = began,
       .answer = removed ? AccessAttempt::Answer::served : AccessAttempt::Answer::refused,
       .oldest_edition = 0});
}

}  // namespace

void certify_as_operator(Stage& stage, const Application& application) {
  if (stage.plan.secured) stage.world.fabric().certify(application.host().id(), kOperatorName);
}

void start_user_creation(Stage& stage) {
  if (!stage.plan.secured) return;
  for (const Application& each : stage.administrators) certify_as_operator(stage, each);
  std::map<std::string, User> users;
  for (const Application& client : stage.clients) {
    const std::string& home = client.namespace_name();
    stage.world.fabric().certify(client.host().id(), user_name_in(home));
    users.try_emplace(home, user_for(stage.plan, home));
  }
  const auto doorkeeper = std::make_shared<Doorkeeper>(stage);
  doorkeeper->start();
  Host& maker = stage.world.add_host("maker");
  stage.world.fabric().certify(maker.id(), kOperatorName);
  stage.administrator(kStateNamespace)
      .start("add-users", [&stage, &maker, users, boots = doorkeeper->boots()](Session& session) {
        const auto add = [&session](const User& user) {
          persist(session, [&] { return session.client().add_user(user, std::nullopt); });
        };
        const User administrator{.name = kOperatorName, .grants = {{Right::admin, "*"}}};
        add(administrator);
        try_removing_last_user(stage, session);
        add(administrator);
        for (const auto& [home, user] : users) add(user);
        Errand::start(stage, maker, boots, create_guarded_stream);
        while (!stage.users_exist) session.sleep(20ms);
      });
}

void start_trespass(Stage& stage, Application& stranger) {
  stranger.start("trespass", [&stage](Session& session) {
    auto pending = session.publish({.topic = "a", .payload = unique_payload(stage)});
    const Result<Acknowledgement> answer = session.finish(pending);
    if (!answer && answer.error().code == ErrorCode::denied) return;
    throw Failure{"isolation",
                  "The cluster has users, yet it did not deny a client that proved no name.",
                  {describe(session.latest())}};
  });
}

}  // namespace weir::sim
