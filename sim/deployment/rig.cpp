#include <fmt/format.h>

#include <utility>

#include "core/client/tracking/responses.h"
#include "sim/deployment/deployment.h"
#include "sim/deployment/instances.h"
#include "sim/deployment/services.h"
#include "sim/deployment/timers.h"
#include "sim/plan/duration.h"
#include "sim/run/ending.h"
#include "sim/workloads/tracking.h"
#include "sim/workloads/workloads.h"

namespace weir::sim::detail {
namespace {

Plan quiet_plan(const std::function<void(Deployment&)>& fill, const Deployed& deployed) {
  Plan plan{.scenario = "fixture", .deploy = fill};
  for (const Part& part : parts_of(deployed)) {
    if (!part.instances) continue;
    const std::uint32_t rounds = part.workload == Workload::instance ? 1 : 0;
    plan.clients.push_back(
        {.tasks = {{.workload = part.workload, .rounds = rounds, .name = part.name}}});
  }
  return plan;
}

}  // namespace

class Rig::Impl {
 public:
  Impl(const std::function<void(Deployment&)>& fill, Deployed deployed)
      : plan_(quiet_plan(fill, deployed)), stage_(plan_, nullptr, std::move(deployed)) {
    if (const Result<void> valid = validate(stage_.rollout.parts); !valid)
      broken_ = valid.error().message;
    if (stage_.rollout.parts.applications.empty()) broken_ = "the deployment has no application";
    stage_.faults_over = true;
    stage_.cluster.server(NodeId(1)).start();
    start_log_creation(stage_);
    perform([](Session&) {});
    if (!broken_.empty()) return;
    for (ProgramHost& program : stage_.programs) program.release();
    start_workloads(stage_);
    perform([this](Session& session) {
      await_applications(stage_, session);
      sender_ =
          &administrator_.process()->make<weir::Application>(launch(session, administrator_, {}));
      await_rest(stage_, session);
    });
  }

  Result<Aftermath> send(const Message& message, bool is_request) {
    return observe({}, [this, message, is_request](Session& /*session*/, Aftermath& aftermath) {
      if (is_request) {
        aftermath.result = sender_->request(message).get();
      } else if (const auto failure = tracking::failure_in(sender_->publish(message).get())) {
        throw Failure{"plan", "the message was not stored: " + failure->message};
      }
    });
  }

  Result<Aftermath> advance(Duration span) {
    return observe(span, [this, span](Session& session, Aftermath& aftermath) {
      const WallTime end = aftermath.began + span;
      for (;;) {
        const std::vector<PendingTimer> timers = pending_timers(session);
        const bool last = timers.empty() || timers.front().due > end;
        session.process().sleep(time_until(stage_, last ? end : timers.front().due));
        if (last) return;
        await_rest(stage_, session);
      }
    });
  }

 private:
  /// `span` is how long the act itself takes.
  Result<Aftermath> observe(Duration span, const std::function<void(Session&, Aftermath&)>& act) {
    const auto aftermath = std::make_shared<Aftermath>();
    const auto job = [this, act, aftermath](Session& session) {
      if (!stage_.rollout.halted.empty()) {
        throw Failure{"plan", "the consumer " + stage_.rollout.halted +
                                  " has stopped for an earlier failure"};
      }
      aftermath->began = sender_->services().now();
      act(session, *aftermath);
      await_rest(stage_, session);
      aftermath->events = news(weir::Log::event);
      aftermath->commands = news(weir::Log::command);
      aftermath->failures = payloads_in<HandlerFailure>(news(weir::Log::error));
      aftermath->timers = pending_timers(session);
      aftermath->ended = sender_->services().now();
    };
    perform(job, span);
    if (!broken_.empty()) return fail(ErrorCode::aborted, broken_);
    return std::move(*aftermath);
  }

  /// The log's new messages, but for those that the rig has sent.
  std::vector<StoredMessage> news(weir::Log log) {
    std::vector<StoredMessage> messages =
        read_stream(sender_->client(), std::string(stream_of(log)), &seen_[log]);
    std::erase_if(messages, [this](const StoredMessage& each) {
      return header_of(each.message, kSourceHeader) == sender_->instance();
    });
    return messages;
  }

  void perform(Application::Job job, Duration span = {}) {
    if (!broken_.empty()) return;
    const Running running(stage_);
    const Duration patience = stage_.rollout.parts.patience + span;
    const auto done = [this] { return administrator_.idle(); };
    administrator_.start("fixture", std::move(job));
    try {
      if (wait_patiently(stage_, done, liveness_bound(plan_), patience)) return;
      broken_ =
          fmt::format("the application has not come to rest within {} of virtual time: {}",
                      format_duration(liveness_bound(plan_) + patience), stage_.rollout.unrest);
    } catch (const Failure& failure) {
      broken_ = failure.message;
    }
  }

  Plan plan_;
  Stage stage_;
  Application& administrator_ = stage_.administrator(kStateNamespace);
  weir::Application* sender_ = nullptr;
  std::map<weir::Log, std::map<std::uint32_t, Offset>> seen_;
  /// Empty while all is well.
  std::string broken_;
};

Rig::Rig(const std::function<void(Deployment&)>& fill)
    : impl_(std::make_unique<Impl>(fill, deploy(fill))) {}
Rig::~Rig() = default;

Result<Aftermath> Rig::send(const Message& message, bool is_request) {
  return impl_->send(message, is_request);
}

Result<Aftermath> Rig::advance(Duration span) { return impl_->advance(span); }

}  // namespace weir::sim::detail
