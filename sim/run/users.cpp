#include "sim/run/users.h"

#include <algorithm>

#include "sim/run/workloads.h"

namespace weir::sim {
namespace {

constexpr const char* kOperator = "operator";

User user_for(const std::string& name, const ClientPlan& client) {
  const std::string& home = client.options.namespace_name;
  // Unlike "#", this makes the nodes look at each message's topic.
  User user{name, home, {{Right::consume, home}, {Right::publish, home, "+/#"}}};
  for (const std::string_view log : kLogStreams) {
    user.grants.push_back({Right::publish, home, std::string(log)});
  }
  const auto administers = [](const TaskPlan& task) {
    return task.mischief_percent > 0 &&
           (task.workload == Workload::inspect || task.workload == Workload::oversee);
  };
  if (std::ranges::any_of(client.tasks, administers)) user.grants.push_back({Right::admin, home});
  return user;
}

}  // namespace

void certify_as_operator(Stage& stage, const Application& application) {
  if (stage.plan.secured) stage.world.fabric().certify(application.host().id(), kOperator);
}

void start_user_creation(Stage& stage) {
  if (!stage.plan.secured) return;
  for (const Application& each : stage.administrators) certify_as_operator(stage, each);
  std::vector<User> users{{.name = kOperator, .grants = {{Right::admin, "*"}}}};
  for (std::size_t index = 0; index < stage.clients.size(); ++index) {
    const Host& host = stage.clients[index].host();
    stage.world.fabric().certify(host.id(), host.name());
    users.push_back(user_for(host.name(), stage.plan.clients[index]));
  }
  stage.administrator(kStateNamespace).start("add-users", [&stage, users](Session& session) {
    for (const User& user : users) {
      persist(session, [&] { return session.client().add_user(user, std::nullopt); });
    }
    stage.users_exist = true;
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
