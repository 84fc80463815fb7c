#include "sim/deployment/instances.h"

#include <fmt/format.h>

#include <utility>

#include "sim/workloads/pace.h"

namespace weir::sim {

weir::Application launch(Session& session, const Application& client,
                         const ApplicationBuilder& builder, Tasks* tasks) {
  const Environment own = client.process()->environment();
  const Environment environment{own.clock, own.network, own.random,
                                tasks != nullptr ? *tasks : own.tasks};
  return *persist(session, [&] {
    Result<weir::Application> started =
        weir::Application::start({environment, client.options()}, builder);
    if (!started && (started.error().code == ErrorCode::invalid_argument ||
                     started.error().code == ErrorCode::not_found)) {
      throw Failure{"plan", fmt::format("The application '{}' cannot start: {}",
                                        builder.options.name, started.error().message)};
    }
    return started;
  });
}

ApplicationBuilder build_sender(Stage& stage, const std::string& instance) {
  ApplicationBuilder builder;
  builder.options.trace = [&stage, instance](TrackingEvent event) {
    event.instance = instance;
    stage.journal.track(event);
    if (stage.plan.deploys()) stage.rollout.observe(event);
  };
  return builder;
}

Application::Job instance_task(Stage& stage, Application& client, const TaskPlan& task,
                               std::uint32_t drop_percent,
                               std::function<weir::Application(Session&)> start) {
  return [&stage, &client, &task, drop_percent, start = std::move(start), pace = Pace(stage, task),
          joined = false](Session& session) mutable {
    if (!std::exchange(joined, true)) session.sleep(task.stall);
    // The process owns the instance, so that the instance runs on when this task has ended.
    auto& instance = client.process()->make<std::optional<weir::Application>>();
    instance = start(session);
    while (pace.next_round(session)) {
      if (!pace.rng.percent(task.mischief_percent)) continue;
      const bool dropped = pace.rng.percent(drop_percent);
      stage.journal.incident(session.task(),
                             fmt::format("{} {} its instance, and starts another",
                                         client.host().name(), dropped ? "drops" : "stops"));
      if (!dropped) instance.value().stop();
      instance.reset();
      session.sleep(pace.rng.between({}, task.rest / 2));
      instance = start(session);
    }
    stage.outlast_faults(session);
  };
}

}  // namespace weir::sim
