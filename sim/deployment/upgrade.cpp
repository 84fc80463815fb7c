#include "sim/deployment/upgrade.h"

#include <fmt/core.h>

#include <algorithm>

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

class Rollover {
 public:
  Rollover(Stage& stage, Session& session)
      : stage_(stage),
        session_(session),
        upgrade_(stage.rollout.parts.upgrade),
        rng_(stage.world.rng("upgrade")) {}

  void perform() {
    if (!upgrade_.states.empty()) upgrade_nodes();
    for (const Deployed::State& state : upgrade_.states) upgrade_state(state);
    for (const Deployed::Process& part : upgrade_.processes) upgrade_process(part);
    for (const Deployed::App& part : upgrade_.applications) upgrade_application(part);
    for (const Deployed::State& state : upgrade_.states) retire_old_version(state.options.name);
  }

 private:
  /// `work` kills a process, which no task may do.
  void replace(const Host& host, Callback work) {
    stage_.journal.incident("upgrade", host.name() + " gets the new version");
    stage_.world.after({}, std::move(work));
    session_.process().sleep(rng_.between(1ms, 700ms));
  }

  static void restart(Machine& machine) {
    if (machine.process() == nullptr) return;
    machine.crash();
    machine.release();
  }

  void upgrade_nodes() {
    for (Server& server : stage_.cluster.servers()) {
      replace(server.host(), [&server, &states = upgrade_.states] {
        std::vector<Fingerprint> installed;
        for (const Deployed::State& state : states) {
          if (std::ranges::count(installed, state.program->fingerprint()) > 0) continue;
          installed.push_back(state.program->fingerprint());
          server.install(state.program);
        }
        restart(server);
      });
      session_.note_obstacle(server.host().name() + " has not come back with the new program");
      while (server.in_service() && server.serving() == nullptr) session_.sleep(kRetryPause);
    }
  }

  /// Calls `change` until it succeeds, or `done` says that an earlier try has.
  void change_state(const std::string& name, auto done, auto change) {
    persist(session_, [&] {
      return session_.client().state(name).and_then(
          [&](const StateInfo& info) { return done(info) ? Result<void>() : change(); });
    });
  }

  void upgrade_state(const Deployed::State& state) {
    const std::string& name = state.options.name;
    const std::uint32_t version = state.program->fingerprint().version;
    change_state(
        name, [version](const StateInfo& info) { return info.options.version == version; },
        [&] { return session_.client().upgrade_state(name, version); });
    stage_.journal.incident("upgrade", fmt::format("{} is at version {}", name, version));
  }

  void retire_old_version(const std::string& name) {
    change_state(
        name, [](const StateInfo& info) { return !info.previous; },
        [&] { return session_.client().retire_previous_version(name); });
    stage_.journal.incident("upgrade", fmt::format("the old version of {} is retired", name));
  }

  void upgrade_process(const Deployed::Process& part) {
    for (ProgramHost& program : stage_.programs) {
      if (program.name() != part.name) continue;
      replace(program.host(), [&program, &part] {
        program.install(part);
        restart(program);
      });
    }
  }

  void upgrade_application(const Deployed::App& part) {
    const auto runs_it = [&part](const TaskPlan& task) {
      return task.workload == Workload::instance && task.name == part.name;
    };
    for (std::size_t index = 0; index < stage_.clients.size(); ++index) {
      if (std::ranges::none_of(stage_.plan.clients[index].tasks, runs_it)) continue;
      Application& client = stage_.clients[index];
      replace(client.host(), [&rollout = stage_.rollout, &client, &part] {
        rollout.upgraded.emplace(client.host().name(), part.name);
        if (client.process() == nullptr) return;
        client.crash();
        client.restart();
      });
    }
  }

  Stage& stage_;
  Session& session_;
  const Deployed::Upgrade& upgrade_;
  Rng rng_;
};

}  // namespace

void start_rollover(Stage& stage) {
  if (stage.plan.upgrade_at == 0s) return;
  stage.rollout.upgrading = true;
  stage.administrator(kStateNamespace).start("upgrade", [&stage](Session& session) {
    session.process().sleep(stage.until(stage.plan.upgrade_at));
    Rollover(stage, session).perform();
    stage.rollout.upgrading = false;
  });
}

}  // namespace weir::sim
